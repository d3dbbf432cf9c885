"""The modules that we add to Monty give what CPython's own give."""

import contextlib
import io
from contextlib import aclosing
from dataclasses import replace

import pytest

from ray_agents.sandbox import SandboxLimits
from ray_agents.sandbox.monty import MontySandbox

LONG = "text = 'lorem ipsum dolor sit amet ' * 20_000 + 'in 2019, not 123456, but é 2021'\n"
URLS = [
    "https://Ann:pw@Example.COM:8080/a/b;v=1?q=caf%C3%A9+x&q=2&e=#top",
    "http://[::1]:80/",
    "//host/path",
    "example.com/a?b",
    "file:///a/b c.pdf#page=3",
    "mailto:ann@example.com",
    " HTTP://a.test\n",
    "",
]
LINKS = ["g", "./g", "g/", "/g", "//g", "?y", "#s", "g?y#s", "", ".", "..", "../g", "../../../g", "ftp://x/y"]
SCRIPTS = {
    "lookaround on a long text": LONG
    + r"""
import re
year = r"(?<!\d)(?P<century>\d\d)(\d\d)(x)?(?!\d)"
print(re.findall(r"(?<!\d)\d{4}(?!\d)", text), re.findall(year, text))
found = re.search(year, text, re.I)
print(found, found.span(2), found.group(1, 2), found["century"], found.groups(""), found.groupdict())
print([m.start() for m in re.compile(year).finditer(text)], re.search(r"(?<!\d)\d{9}(?!\d)", text))
print(re.sub(year, r"\2/\g<century>", text)[-40:], re.split(year, text, maxsplit=1)[1:])
print(re.sub(year, lambda m: str(int(m[0]) + 1), text, count=1)[-40:])
""",
    "a function as the replacement": r"""
import json, re as regex
from re import IGNORECASE, compile, subn
def twice(found):
    import re
    return re.sub("(.)", r"\1\1", found.group())
print(regex.sub(r"\d+", twice, "é1 b23"), compile("A", IGNORECASE).sub(twice, "aAa", count=2))
print(subn("x*", lambda m: "-", "abc"), subn("a", "b", "aa"), regex.sub("q", twice, "none"))
print(regex.sub(compile("a"), lambda m: None, "bab"), isinstance(compile("a"), regex.Pattern))
print(sorted(["b2", "c1"], key=lambda word: regex.search(r"\d", word)[0]), regex.escape("a.b"))
try:
    compile("(")
except regex.error:
    print("refused")
""",
    "StringIO": r"""
import csv, json
from io import StringIO
with StringIO() as file:
    writer = csv.DictWriter(file, ["name", "note"])
    writer.writeheader()
    writer.writerow({"name": "Åsa", "note": 'a, "b"\nc'})
    print(repr(file.getvalue()), file.tell(), file.seek(0), list(csv.DictReader(file)))
file = StringIO("one\ntwo\n\nthree")
print(file.readline(), file.read(2), next(file), file.readlines(), file.read())
print(file.seek(1), file.write("XY"), file.truncate(6), file.seek(0, 2), file.write("!"), file.getvalue())
print(json.load(StringIO("[1]")), list(StringIO("a\r\nb", newline=None)), file.closed)
""",
    "URLs": f"urls, links = {URLS}, {LINKS}"
    + r"""
import urllib.parse
from urllib import parse
from urllib.parse import parse_qs, quote, urljoin, urlparse, urlsplit
for url in urls:
    parts = urlparse(url)
    print(parts, parts.hostname, parts.port, parts.username, parts.password, parts[1], parts.geturl())
    print(urlsplit(url), urlsplit(url)._replace(query="").geturl(), parse.urlunparse(parts))
    print(parse_qs(parts.query), parse.parse_qsl(parts.query, keep_blank_values=True))
    print(quote(url), parse.quote_plus(url), parse.unquote(url), tuple(parse.urldefrag(url)))
print([urljoin("http://a/b/c/d;p?q", link) for link in links], urljoin("http://a", "b"))
print(urllib.parse.urlencode({"q": "é &", "n": [1, 2]}, doseq=True), parse.unquote("%ff%4"), quote("東"))
print(sorted(urls, key=lambda url: urlparse(url).netloc), urlparse("a") == urlparse("a"))
""",
}


async def no_host(text):
    raise ValueError(text)


@pytest.mark.parametrize("name", SCRIPTS)
async def test_a_script_prints_what_it_prints_in_cpython(name):
    with contextlib.redirect_stdout(io.StringIO()) as expected:
        exec(SCRIPTS[name], {})
    async with aclosing(MontySandbox()) as sandbox:
        files = {}
        execution = await sandbox.run(SCRIPTS[name], no_host, files)
    assert (execution.error, files) == (None, {})
    assert execution.output == expected.getvalue()


async def test_a_pattern_that_no_engine_can_finish_says_how_to_rewrite_it():
    async with aclosing(MontySandbox(limits=replace(SandboxLimits(), seconds=1.5))) as sandbox:
        script = r"import re; kept = 1; re.search(r'^(?:(a|aa)+)\1(?=[bc]b)', 'a' * 90 + 'b')"
        assert "Remove nested repeats" in (await sandbox.run(script, no_host, {})).error
        assert (await sandbox.run("kept", no_host, {})).output == "1\n"


async def test_a_script_in_a_newer_grammar_than_ours_gets_the_same_re():
    script = """import json, re\nprint(f"{re.sub("a", lambda m: "b", "aa")}")"""
    async with aclosing(MontySandbox()) as sandbox:
        assert (await sandbox.run(script, no_host, {})).output == "bb\n"
