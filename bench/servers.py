"""Debian's servers with their usual load generators, and a compiler, as programs to profile."""
import contextlib
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from bench.rig import Rig, entering, wait_for
from bench.session import NotMeasured, Session
from bench.speedup_programs import fetch_sources

AS_NOBODY = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
A_DAY = 86400
NGINX_CONFIG = """
daemon off; pid nginx.pid; error_log stderr; worker_processes 1;
events {{}}
http {{
    include /etc/nginx/mime.types;
    access_log /dev/null; sendfile on;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .;
    scgi_temp_path .;
    server {{ listen 127.0.0.1:{port}; root .; }}
}}
"""


@dataclass(frozen=True)
class Workload:
    """Both commands run until they are stopped. Only the first is profiled."""
    command: list[object]
    client: list[object] = field(default_factory=list)
    is_ready: Callable[[], bool] = lambda: True


@contextlib.contextmanager
def private_folder() -> Iterator[Path]:
    """For a server without root. A socket's path must be short, so it is not in the build."""
    with tempfile.TemporaryDirectory(prefix="pathprof-bench-") as folder:
        shutil.chown(folder, "nobody", "nogroup")
        yield Path(folder)


def endless(*command: object) -> Workload:
    return Workload(["sh", "-c", 'while "$@"; do :; done', "sh", *command])


def redis(session: Session, rig: Rig) -> Workload:
    folder = rig.enter_context(private_folder())
    address = folder / "socket"
    return Workload([*AS_NOBODY, "env", "-C", folder, "redis-server", "--port", 0, "--unixsocket",
                     address, "--save", ""],
                    ["redis-benchmark", "-s", address, "-q", "-l", "-n", 20_000, "-r", 100_000,
                     "-t", "set,get,incr,lpush,lpop,sadd,hset,spop,zadd"], address.exists)


def postgresql(session: Session, rig: Rig) -> Workload:
    folder = rig.enter_context(private_folder())
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    owner: list[object] = [*AS_NOBODY, "env", "-C", folder]
    session.run(*owner, programs / "initdb", "--no-sync", "--auth=trust", "--locale=C", "data")
    # Without fsync the server is busy, whatever the disk.
    server = [*owner, programs / "postgres", "-D", "data", "-k", folder, "-h", "", "-p", 5432, "-F"]
    address = ["-h", folder, "-p", 5432, "-U", "nobody"]

    def is_ready() -> bool:
        probe = [programs / "pg_isready", "-q", *address, "-d", "postgres"]
        return subprocess.run(list(map(str, probe))).returncode == 0

    with running(session, rig, Workload(server, is_ready=is_ready), rig.cgroup("set-up")):
        session.run(programs / "pgbench", *address, "--initialize", "--scale=4", "postgres")
    return Workload(server, [programs / "pgbench", *address, "--client=4", "--time", A_DAY,
                             "postgres"], is_ready)


def nginx(session: Session, rig: Rig) -> Workload:
    folder = rig.enter_context(private_folder())
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    (folder / "nginx.conf").write_text(NGINX_CONFIG.format(port=port))
    (folder / "index.html").write_text("<p>A page of a kilobyte or so.</p>\n" * 30)
    # It writes its pid once it has the port, so the client never reaches another server.
    return Workload([*AS_NOBODY, "/usr/sbin/nginx", "-p", folder, "-c", "nginx.conf", "-e",
                     "stderr"],
                    ["wrk", "--threads=1", "--connections=32", "--duration", A_DAY,
                     f"http://127.0.0.1:{port}/"], (folder / "nginx.pid").exists)


def clang(session: Session, rig: Rig) -> Workload:
    sources = fetch_sources(session)
    files = [file for pattern in ("lua-*/src/*.c", "bzip2-*/*.c", "gsm-*/src/*.c")
             for file in sorted(sources.glob(pattern))]
    return endless("sh", "-ec", 'for file; do /usr/bin/clang-19 -O2 -g -w -I"${file%/*}/../inc" '
                   '-c "$file" -o clang.o; done', "sh", *files)


def end_all(cgroup: Path) -> None:
    def is_empty() -> bool:
        members = (cgroup / "cgroup.procs").read_text().split()
        for pid in members:
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(pid), signal.SIGTERM)
        return not members
    wait_for(is_empty)


@contextlib.contextmanager
def running(session: Session, rig: Rig, workload: Workload, cgroup: Path,
            *recorder: object) -> Iterator[Callable[[], bool]]:
    """Only the workload's command enters the cgroup. Gives a check that fails once it has ended."""
    processes = []
    log = rig.folder / "workload.log"

    def start(*command: object) -> None:
        with log.open("ab") as errors:
            processes.append(rig.spawn(*command, cwd=session.folder, stdin=subprocess.DEVNULL,
                                       stdout=subprocess.DEVNULL, stderr=errors))

    def check() -> bool:
        if any(process.poll() is not None for process in processes):
            raise NotMeasured(f"the workload ended early\n{log.read_text()[-2000:]}")
        return True

    try:
        start(*recorder, *entering(cgroup), *workload.command)
        wait_for(lambda: check() and workload.is_ready())
        if workload.client:
            start(*workload.client)
        yield check
    finally:
        for client in processes[1:]:
            client.kill()
        end_all(cgroup)
    processes[0].wait()
