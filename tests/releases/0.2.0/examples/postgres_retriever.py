"""Research a table in PostgreSQL, through its own full-text search. It needs the `postgres` extra.

    DATABASE_URL=postgresql://… python examples/postgres_retriever.py

That makes a small table, `wiki_sections`, if there is none. For your own, change the three statements.
"""

import os

import psycopg

from ray_agents import DocumentInfo, DocumentQuery, Passage, ask
from ray_agents.testing import ScriptedModel, call

# Any of the query's words may match, since a model does not know which ones a page uses.
SEARCH = """
SELECT 'wiki:' || page, title, body, heading
FROM wiki_sections, CAST(replace(plainto_tsquery('english', %(text)s)::text, '&', '|') AS tsquery) AS query
WHERE words @@ query AND starts_with('wiki:' || page, %(within)s)
AND edited BETWEEN coalesce(%(after)s::date, '-infinity') AND coalesce(%(before)s::date, 'infinity')
ORDER BY ts_rank(words, query) DESC, page, position LIMIT %(limit)s"""
READ = "SELECT 'wiki:' || page, title, body, heading FROM wiki_sections WHERE page = %s ORDER BY position"
LIST = """
SELECT 'wiki:' || page, title, 'edited ' || max(edited) FROM wiki_sections
WHERE strpos(lower(page || ' ' || title), lower(%(text)s)) > 0
GROUP BY page, title ORDER BY page LIMIT %(limit)s OFFSET %(offset)s"""


class Wiki:
    """It is sent to the actors, so it holds an address and no connection."""

    name = "wiki"
    description = "the harbour authority's wiki. Its pages have names such as wiki:ops/cranes"
    filters = ("within", "dates")

    def __init__(self, url: str | None = None) -> None:
        self.url = url or os.environ["DATABASE_URL"]

    async def search(self, query: DocumentQuery) -> list[Passage]:
        return [Passage(*row) for row in await self._rows(SEARCH, vars(query))]

    async def read(self, url: str) -> list[Passage]:
        if not url.startswith("wiki:"):
            return []
        return [Passage(*row) for row in await self._rows(READ, [url.removeprefix("wiki:")])]

    async def list_documents(self, query: DocumentQuery, offset: int) -> list[DocumentInfo]:
        return [DocumentInfo(*row) for row in await self._rows(LIST, vars(query) | {"offset": offset})]

    async def _rows(self, statement, values):
        async with await psycopg.AsyncConnection.connect(self.url) as connection:
            return await (await connection.execute(statement, values)).fetchall()


SAMPLE = """
CREATE TABLE IF NOT EXISTS wiki_sections (
    page text, position int, title text, heading text, body text, edited date, PRIMARY KEY (page, position),
    words tsvector GENERATED ALWAYS AS (to_tsvector('english', title || ' ' || heading || ' ' || body)) STORED
);
CREATE INDEX IF NOT EXISTS wiki_words ON wiki_sections USING gin (words);
INSERT INTO wiki_sections VALUES
    ('ops/cranes', 1, 'Cranes', 'Loads', 'The north crane lifts at most 40 tonnes.', '2025-03-02'),
    ('ops/cranes', 2, 'Cranes', 'Weather', 'Lifting stops when the wind passes 38 knots.', '2025-03-02'),
    ('archive/cranes', 1, 'Cranes in 2009', 'Weather', 'Lifting stops at a wind of 30 knots.', '2009-05-11'),
    ('hr/leave', 1, 'Leave', 'Holidays', 'Staff have 28 days of leave a year.', '2024-01-08')
ON CONFLICT DO NOTHING"""


def main() -> None:
    if "DATABASE_URL" not in os.environ:
        print("Set DATABASE_URL to a PostgreSQL database in which this may create a table.")
        return
    with psycopg.connect(os.environ["DATABASE_URL"]) as connection:
        connection.execute(SAMPLE)
    # A scripted model, so that this runs with no API key. Leave `model` out to use a real one.
    model = ScriptedModel([call("search", query="wind limit", within="wiki:ops/"), "At 38 knots [1]."])
    result = ask("At what wind do the cranes stop?", retrievers=Wiki(), model=model, inline=True)
    print(result.answer)
    for citation in result.citations:
        print(f"[{citation.n}] {citation.url}: {citation.quote}")


if __name__ == "__main__":
    main()
