"""PostgreSQL's server in single-user mode, which needs no client."""
import contextlib
import functools
import random
import shutil
from collections.abc import Iterator
from pathlib import Path

from bench.real.program import TRAINING, Command, Constant
from bench.servers import AS_NOBODY, private_folder
from bench.speedup_programs import TIMING_SEED, TRAINING_SEED

# Debian's build of the same major version gives initdb and the server's data files.
INITDB, SHARE = "/usr/lib/postgresql/15/bin/initdb", "/usr/share/postgresql/15"


def bank(generator: random.Random) -> Iterator[str]:
    """Transactions like those of pgbench, and reports."""
    yield "CREATE TABLE accounts (id int PRIMARY KEY, branch int, balance int, owner text)"
    yield "CREATE TABLE branches (id int PRIMARY KEY, balance int, city text)"
    yield "CREATE TABLE history (account int, branch int, delta int)"
    yield ("INSERT INTO accounts SELECT n, n % 200, 0, 'owner ' || n * 31 % 9973 "
           "FROM generate_series(0, 49999) n")
    yield "INSERT INTO branches SELECT n, 0, 'city ' || n % 17 FROM generate_series(0, 199) n"
    yield "ANALYZE accounts, branches"
    for turn in range(1, 12001):
        account, delta = generator.randrange(50000), generator.randint(-500, 500)
        yield "BEGIN"
        yield f"UPDATE accounts SET balance = balance + {delta} WHERE id = {account}"
        yield f"SELECT balance FROM accounts WHERE id = {account}"
        yield f"UPDATE branches SET balance = balance + {delta} WHERE id = {account % 200}"
        yield f"INSERT INTO history VALUES ({account}, {account % 200}, {delta})"
        yield "COMMIT"
        if turn % 10 == 0:
            yield ("SELECT city, owner FROM accounts a JOIN branches b ON b.id = a.branch "
                   f"WHERE a.id BETWEEN {account} AND {account + 20} ORDER BY owner, a.id LIMIT 2")
        if turn % 300 == 0:
            yield ("SELECT city, count(*), sum(a.balance) FROM accounts a JOIN branches b "
                   "ON b.id = a.branch GROUP BY city ORDER BY 3, 1 LIMIT 3")
            yield "SELECT count(DISTINCT owner) FROM accounts WHERE owner LIKE '%r 1%'"
            yield ("SELECT owner, max(delta) FROM history JOIN accounts ON id = account "
                   "GROUP BY owner ORDER BY 2, 1 LIMIT 3")


def shop_tables() -> Iterator[str]:
    yield "CREATE TABLE items (id int PRIMARY KEY, name text, price int, stock int)"
    yield "CREATE TABLE orders (id int PRIMARY KEY, customer text, item int, amount int)"
    yield ("INSERT INTO items SELECT n, 'item ' || n * n % 1009, n * 37 % 5000, 1000 "
           "FROM generate_series(0, 2999) n")
    yield ("INSERT INTO orders SELECT n, 'customer ' || n * 7919 % 3001, n * 13 % 3000, n % 7 "
           "FROM generate_series(0, 19999) n")
    yield "ANALYZE items, orders"


def shop_orders(generator: random.Random) -> Iterator[str]:
    yield from shop_tables()
    for order in range(20000, 25000):
        item, amount = generator.randrange(3000), generator.randint(1, 6)
        yield "BEGIN"
        yield f"SELECT name, price FROM items WHERE id = {item} AND stock >= {amount}"
        yield f"INSERT INTO orders VALUES ({order}, 'customer {order % 977}', {item}, {amount})"
        yield f"UPDATE items SET stock = stock - {amount} WHERE id = {item}"
        yield "COMMIT"
        yield ("SELECT customer, price * amount FROM orders o JOIN items i ON i.id = item "
               f"WHERE o.id = {generator.randrange(order)}")


def shop_reports(generator: random.Random) -> Iterator[str]:
    yield from shop_tables()
    for _ in range(100):
        yield ("SELECT customer, sum(price * amount) FROM orders JOIN items i ON i.id = item "
               f"WHERE price > {generator.randrange(2000)} GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 3")
        yield ("SELECT amount, count(DISTINCT item), min(customer) FROM orders "
               f"WHERE customer LIKE '%{generator.randrange(10)}%' GROUP BY 1 ORDER BY 1")


def documents(generator: random.Random) -> Iterator[str]:
    for _ in range(70):
        series = f"FROM generate_series(1, {generator.randint(2000, 3000)}) n"
        yield ("SELECT count(*) FROM (SELECT jsonb_build_object('id', n, 'tags', jsonb_build_array("
               f"n % 5, 'x'))::text::jsonb AS d {series}) s WHERE d @> '{{\"tags\": [3]}}'")
        yield f"SELECT sum(length(regexp_replace(md5(n::text), '[a-c]+[0-9]', '', 'g'))) {series}"
        yield ("SELECT count(*) FILTER (WHERE to_tsvector('simple', 'the order ' || n || ' was "
               f"sent') @@ 'order & sent'::tsquery) {series}")


def numbers(generator: random.Random) -> Iterator[str]:
    for _ in range(70):
        series = f"FROM generate_series(1, {generator.randint(2000, 3000)}) n"
        yield f"SELECT sum(sqrt(n::numeric) / 7 + ln(n::numeric)) {series}"
        yield ("SELECT max(to_char(timestamp '2020-01-01' + n * interval '7 hours', "
               f"'YYYY Mon DD HH24')) {series}")
        yield ("SELECT sum(m) FROM (SELECT avg(n * 1.5) OVER (ORDER BY n ROWS 9 PRECEDING) m "
               f"{series}) s")


STATEMENTS = {TRAINING: bank, "orders": shop_orders, "reports": shop_reports,
              "documents": documents, "numbers": numbers}


@functools.cache
def script(workload: str) -> str:
    generator = random.Random(TRAINING_SEED if workload == TRAINING else TIMING_SEED)
    return "".join(f"{statement}\n" for statement in STATEMENTS[workload](generator))


class PostgreSQL(Command):
    name, package, compilers, is_held_out = "postgresql", "postgresql-15", ("gcc",), True
    configure = f"""./configure --without-readline --without-zlib --datadir={SHARE} \\
                        --with-system-tzdata=/usr/share/zoneinfo CFLAGS=-O2"""
    build = """make -C src/backend CC="$CC" generated-headers
               make -C src/backend CC="$CC" submake-libpgport postgres"""
    binary = "src/backend/postgres"
    constant = Constant("src/backend/executor/nodeHash.c", "nbuckets_optimal <= INT_MAX / 2",
                        "nbuckets_optimal <= INT_MAX / 4")
    timed = ("orders", "reports")
    untrained = ("documents", "numbers")

    def describe(self, workload: str) -> object:
        return script(workload)

    @functools.cached_property
    def empty_cluster(self) -> Path:
        with private_folder() as folder:
            self.session.run(*AS_NOBODY, "env", "-C", folder, INITDB, "--no-sync", "--auth=trust",
                             "--locale=C", "--encoding=UTF8", "data")
            return Path(shutil.move(folder / "data", self.session.folder / "cluster"))

    def command(self, tree: Path, workload: str) -> list[object]:
        return ["sh", "-c", 'exec "$@" <script.sql', "sh", tree / self.binary, "--single", "-F",
                "-D", "data", "--exit_on_error=on", "--log_checkpoints=off", "postgres"]

    @contextlib.contextmanager
    def prepared(self, tree: Path, workload: str) -> Iterator[list[object]]:
        with private_folder() as folder:
            self.session.run("cp", "-a", self.empty_cluster, folder / "data")
            self.session.run("chown", "-R", "nobody", folder / "data")
            (folder / "script.sql").write_text(script(workload))
            yield [*AS_NOBODY, "env", "-C", folder, *self.command(tree, workload)]
