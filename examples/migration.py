"""Tries drafts of a PostgreSQL migration, and saves the one that holds as migration.sql."""

from pathlib import Path

from sandbar import Sandbox

PSQL = "psql --quiet --no-align --tuples-only --set ON_ERROR_STOP=1"
SCHEMA = """
create table orders (id serial primary key, price numeric not null);
insert into orders (price) values (19.99), (5), (0.5);
"""
DRAFTS = [
    # This one runs, but rounds the cents away.
    "alter table orders alter price type integer using price::integer * 100;\n"
    "alter table orders rename price to cents;\n",
    "alter table orders alter price type integer using price * 100;\n"
    "alter table orders rename price to cents;\n",
]

with Sandbox(plugins=["postgres"]) as s:
    s.write("schema.sql", SCHEMA)
    s.run(f"{PSQL} --file schema.sql", check=True)
    before = s.snapshot("orders:before")

    for draft in DRAFTS:
        s.write("migration.sql", draft)
        s.run(f"{PSQL} --single-transaction --file migration.sql", check=True)
        total = int(s.run(f"{PSQL} --command 'select sum(cents) from orders'", check=True).output)
        if total == 2549:
            print("all 2549 cents are there")
            Path("migration.sql").write_text(draft)
            break
        print(f"{total} cents is wrong: rolling back")
        s.rollback(before)
    else:
        raise SystemExit("no draft was right")
