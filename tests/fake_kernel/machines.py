"""What each kind of machine shows of itself, and what its driver refuses."""
import errno
from dataclasses import dataclass, field

from perf_records import ANY, BRANCH_STACK, HARDWARE, RAW_EVENT, SOFTWARE

INTEL, AMD = "GenuineIntel", "AuthenticAMD"
ATOM_TYPE, BTS_TYPE = 10, 11
PRIVILEGES, NO_FLAGS_OR_CYCLES, CALL_STACK = 7, 3 << 14, 1 << 11
CLOCK_MONOTONIC = 1


@dataclass
class Machine:
    vendor: str = INTEL
    family: int = 6
    model: int = 0x55
    libpfm: str = "none"  # the PMU that libpfm is made to see
    depth: int = 32
    is_hybrid: bool = False  # then odd CPUs are the small ones
    has_bts: bool = False
    paranoia: int = 2
    refusal: int = 0  # an errno for every hardware event
    online: list = field(default_factory=lambda: [0, 1])

    def file(self, path):
        """Its text; "" if there is none, and None if the real one will do."""
        def cpus(parity=None):
            return ",".join(str(cpu) for cpu in self.online if parity in (None, cpu % 2))

        pmus = {"cpu": {"type": RAW_EVENT}}
        if self.is_hybrid:
            pmus = {"cpu_core": {"type": RAW_EVENT, "cpus": cpus(0)},
                    "cpu_atom": {"type": ATOM_TYPE, "cpus": cpus(1)}}
        for pmu in pmus.values():
            pmu["caps/branches"] = self.depth or ""
        if self.has_bts:
            pmus["intel_bts"] = {"type": BTS_TYPE}
        if path.startswith("/sys/bus/event_source/devices/"):
            pmu, _, name = path.split("/", 5)[5].partition("/")
            # libpfm lists the real folder, and crashes if one of its entries has no type.
            if not pmu.startswith(("cpu", "intel_bts")):
                return None
            return str(pmus.get(pmu, {}).get(name, ""))
        return {"/sys/devices/system/cpu/online": cpus(),
                "/proc/sys/kernel/perf_event_paranoid": str(self.paranoia),
                "/proc/cpuinfo": f"processor\t: 0\nvendor_id\t: {self.vendor}\n"
                                 f"cpu family\t: {self.family}\nmodel\t\t: {self.model}\n"
                                 "model name\t: 9000"}.get(path)

    def pmu_type(self, event):
        return (event.config >> 32 or RAW_EVENT) if event.type == HARDWARE else event.type

    def refuse_stack(self, event):
        kinds = event.branch_sample_type & ~PRIVILEGES
        if not kinds:
            return errno.EINVAL
        if event.type == SOFTWARE or not self.depth:
            return errno.EOPNOTSUPP
        if self.vendor == INTEL:
            return 0
        if event.precise_ip:
            return errno.EOPNOTSUPP
        if self.libpfm.endswith("zen3"):
            is_brs = (not event.freq and event.sample_period > self.depth and kinds == ANY
                      and (event.type, event.config) == (RAW_EVENT, 0xc4))
            return 0 if is_brs else errno.EINVAL
        return errno.EOPNOTSUPP if kinds & (NO_FLAGS_OR_CYCLES | CALL_STACK) else 0

    def refuse(self, event, cpu):
        """The errno of perf_event_open for a user without rights, or 0."""
        if self.paranoia > 2 or not event.exclude_kernel:
            return errno.EACCES
        if event.type != SOFTWARE and self.refusal:
            return self.refusal
        if event.use_clockid and event.clockid != CLOCK_MONOTONIC:
            return errno.EINVAL
        is_core = event.type not in (SOFTWARE, BTS_TYPE)
        if is_core and cpu >= 0 and self.pmu_type(event) != self.type_of_cpu(cpu):
            return errno.ENOENT
        return self.refuse_stack(event) if event.sample_type & BRANCH_STACK else 0

    def type_of_cpu(self, cpu):
        return ATOM_TYPE if self.is_hybrid and cpu % 2 else RAW_EVENT


def skylake(**changes):
    return Machine(libpfm="skx", **changes)


def alder_lake(**changes):
    return Machine(model=0x97, is_hybrid=True, **changes)


def zen(generation, **changes):
    libpfm = f"amd64_fam19h_zen{generation}" if generation < 5 else "none"
    return Machine(AMD, 0x19 if generation < 5 else 0x1a, 1, libpfm, depth=16, **changes)
