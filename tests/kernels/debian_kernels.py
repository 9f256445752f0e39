"""Downloads Debian's kernels, with an apt state of its own, so that the host's stays as it is."""
import platform
import re
import subprocess

SUITES = ("bookworm", "trixie", "trixie-backports")
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
# From Linux 6.19 on, the image package only depends on the one that holds the kernel.
PACKAGE = re.compile(r"^linux-(image|binary)-(\d+\.\d+\.\d+(?:-\d+|\+deb[\d.]+)-cloud-amd64)$",
                     re.M)


def output(*command, **options):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, **options).stdout


def numbers(release):
    return tuple(map(int, re.findall(r"\d+", release)))


def host_mirror():
    codename = platform.freedesktop_os_release().get("VERSION_CODENAME")
    mirrors = output("apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)",
                     f"Release: {codename}").split()
    assert mirrors, "the kernels come from the host's Debian mirror, and apt names none"
    return mirrors[0]


class Archive:
    def __init__(self, folder):
        self.folder = folder
        (folder / "lists/partial").mkdir(parents=True, exist_ok=True)
        (folder / "sources.list").write_text("".join(
            f"deb [arch=amd64 signed-by={KEYRING}] {host_mirror()} {suite} main\n"
            for suite in SUITES))
        settings = {"Dir::Etc::SourceList": folder / "sources.list", "Dir::Cache": folder,
                    "Dir::Etc::SourceParts": "-", "Dir::State::Lists": folder / "lists",
                    "Dir::State::status": "/dev/null", "Acquire::Languages": "none",
                    "APT::Sandbox::User": "root"}
        self.options = [f"-o{key}={value}" for key, value in settings.items()]
        output("apt-get", *self.options, "update", "--error-on=any")
        names = output("apt-cache", *self.options, "pkgnames", "linux-")
        self.packages = {release: f"linux-{kind}-{release}"
                         for kind, release in sorted(PACKAGE.findall(names), reverse=True)}

    def series(self):
        return ["%d.%d" % each for each in sorted({numbers(name)[:2] for name in self.packages})]

    def release(self, wanted):
        """The latest whose version begins with `wanted`, such as 6.12, or with any for "newest"."""
        start = numbers(wanted)
        found = [each for each in self.packages if numbers(each)[:len(start)] == start]
        assert found and (start or wanted == "newest"), \
            f"Debian has no kernel {wanted}; choose from {' '.join(self.series())} newest"
        return max(found, key=numbers)

    def extract(self, package, pattern, path):
        if not path.exists():
            output("apt-get", *self.options, "download", package, cwd=self.folder)
            archive, = self.folder.glob(f"{package}_*.deb")
            output("sh", "-c", 'dpkg-deb --fsys-tarfile "$1" | '
                   'tar -xO --wildcards "$3" >"$2.part" && mv "$2.part" "$2"',
                   "sh", archive, path, pattern)
            archive.unlink()
        return path

    def kernel(self, release):
        return self.extract(self.packages[release], "*/vmlinuz*",
                            self.folder / f"vmlinuz-{release}")

    def module(self, release, name):
        """It may be compressed, which busybox's insmod finds out."""
        return self.extract(self.packages[release].replace("-binary-", "-modules-"),
                            f"*/{name}.ko*", self.folder / f"{name}-{release}")
