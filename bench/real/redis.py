"""Redis, under a client that sends fixed requests in pipelines and keeps a hash of the replies."""
import contextlib
import functools
import hashlib
import os
import random
import socket
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from bench.real.program import TRAINING, Constant, Program
from bench.rig import PATIENCE_SECONDS, wait_for
from bench.servers import private_folder
from bench.session import NotMeasured
from bench.speedup_programs import TIMING_SEED, TRAINING_SEED

PIPELINE, PIPELINES, PIPELINES_A_TURN = 50, 2000, 100
LAST_REQUEST, LAST_REPLY = "PING", b"+PONG\r\n"
# How often all pipelines are sent, and the requests to choose from. No reply depends on chance.
# Each request gets a large number, a small one and a text.
WORKLOADS = {
    TRAINING: (40, ["SET key:{0} {2}", "GET key:{0}", "INCR counter:{0}", "LPUSH list:{1} {2}",
                    "RPOP list:{1}", "LRANGE list:{1} 0 9", "SADD set:{1} member:{0}",
                    "SISMEMBER set:{1} member:{0}", "HSET hash:{0} field:{1} {2}",
                    "HGET hash:{0} field:{1}", "ZADD ranks:{1} {0} member:{0}",
                    "ZRANGE ranks:{1} 0 4", "MGET key:{0} key:{1}", "DEL key:{0}",
                    "EXPIRE key:{0} 9000"]),
    "cache": (12, [*["GET page/{0}/body"] * 5, "SET page/{0}/body {2}{2}{2}", "INCR hits/{1}",
                   "MGET page/{0}/body page/{1}/body hits/{1}", "EXPIRE page/{0}/body 7000"]),
    "queues": (10, ["LPUSH jobs/{1} {2}", "RPOP jobs/{1}", "HSET user/{1} f{1} {2} seen {0}",
                    "HGET user/{1} seen", "ZADD board/{1} {0} {2}", "ZRANGE board/{1} 0 2",
                    "SADD online/{1} {2}", "SISMEMBER online/{1} {2}"]),
    "streams": (2, ["XADD log:{1} MAXLEN 50 1-* user {0} text {2}", "XRANGE log:{1} - + COUNT 3",
                    "XREVRANGE log:{1} + - COUNT 2", "XLEN log:{1}"]),
    "bits and places": (6, ["SETBIT days:{1} {0} 1", "BITCOUNT days:{1} 0 200", "PFADD seen {2}",
                            "BITFIELD cells:{1} INCRBY u12 {1} 3", "INCRBYFLOAT sum:{1} 0.{0}",
                            "GEOADD map:{1} 13.{0} 52.{1} p{0}", "GEOPOS map:{1} p{0}"]),
}


def encode(request: str) -> str:
    words = request.split()
    return f"*{len(words)}\r\n" + "".join(f"${len(word)}\r\n{word}\r\n" for word in words)


@functools.cache
def pipelines(workload: str) -> list[bytes]:
    repeats, requests = WORKLOADS[workload]
    generator = random.Random(TRAINING_SEED if workload == TRAINING else TIMING_SEED)

    def request() -> str:
        return generator.choice(requests).format(
            generator.randrange(20000), generator.randrange(300),
            generator.randbytes(generator.randint(2, 20)).hex())
    return repeats * ["".join(map(encode, [*(request() for _ in range(PIPELINE)), LAST_REQUEST]))
                      .encode() for _ in range(PIPELINES)]


class Client:
    def __init__(self, pid: int, connection: socket.socket) -> None:
        self.pid, self.connection = pid, connection
        self.replies = hashlib.sha256()

    def send(self, batch: Sequence[bytes]) -> None:
        for pipeline in batch:
            self.connection.sendall(pipeline)
            reply = b""
            while not reply.endswith(LAST_REPLY):
                if not (part := self.connection.recv(65536)):
                    raise NotMeasured("Redis closed the connection")
                reply += part
            if reply.startswith(b"-") or b"\n-" in reply:
                raise NotMeasured(f"Redis refused a request: {reply[reply.find(b'-'):][:80]!r}")
            self.replies.update(reply)

    def server_seconds(self) -> float:
        """Of its main thread, which does all this work."""
        return int(Path(f"/proc/{self.pid}/schedstat").read_text().split()[0]) / 1e9


class Redis(Program):
    name, package, suite, old_suite, is_held_out = "redis", "redis", "forky", "trixie", True
    # This builds the bundled libraries, once. A change of these settings would build them again.
    make = 'make -C src CC="$CC" OPTIMIZATION=-O2 DEBUG= MALLOC=libc SKIP_VEC_SETS=yes'
    configure, build = f"{make} .make-prerequisites", f"{make} redis-server"
    binary = "src/redis-server"
    constant = Constant("src/db.c", '(NOTIFY_KEY_MISS, "keymiss", key,',
                        '(NOTIFY_KEY_MISS | NOTIFY_GENERIC, "keymiss", key,')
    timed = ("cache", "queues")
    untrained = ("streams", "bits and places")

    def describe(self, workload: str) -> object:
        return WORKLOADS[workload], PIPELINE, PIPELINES

    @contextlib.contextmanager
    def serving(self, tree: Path, *prefix: object) -> Iterator[Client]:
        with private_folder() as folder, socket.socket(socket.AF_UNIX) as connection:
            address = str(folder / "socket")
            command = [*prefix, tree / self.binary, "--port", 0, "--unixsocket", address, "--save",
                       ""]
            with subprocess.Popen(list(map(str, command)), cwd=folder,
                                  stdout=subprocess.DEVNULL) as server:
                try:
                    wait_for(lambda: connection.connect_ex(address) == 0)
                    yield Client(server.pid, connection)
                    connection.sendall(encode("SHUTDOWN").encode())
                    server.wait(PATIENCE_SECONDS)
                finally:
                    server.kill()

    def train(self, tree: Path, *prefix: object) -> None:
        with self.serving(tree, *prefix) as client:
            client.send(pipelines(TRAINING))

    def race(self, trees: Sequence[Path], workload: str) -> list[float]:
        """The servers take turns on one CPU, which the client shares."""
        work, cpus = pipelines(workload), os.sched_getaffinity(0)
        with contextlib.ExitStack() as stack:
            os.sched_setaffinity(0, {max(cpus)})
            stack.callback(os.sched_setaffinity, 0, cpus)
            clients = [stack.enter_context(self.serving(tree)) for tree in trees]
            before = [client.server_seconds() for client in clients]
            for start in range(0, len(work), PIPELINES_A_TURN):
                for client in random.sample(clients, len(clients)):
                    client.send(work[start:start + PIPELINES_A_TURN])
            seconds = [client.server_seconds() - first for client, first in zip(clients, before)]
        if len({client.replies.digest() for client in clients}) > 1:
            raise RuntimeError(f"the builds of Redis gave different replies to {workload}")
        return seconds
