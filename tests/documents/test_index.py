"""The index follows the files."""

import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from ray_agents.core.errors import ToolError, UsageError
from ray_agents.documents import collection as module
from ray_agents.documents.collection import Documents
from tests.documents.samples import pdf


def texts(documents, query):
    return sorted(hit.text for hit in documents.search(query, 10))


def test_only_what_changed_is_read_again(write, documents, monkeypatch):
    write("same.txt", "The gull is grey.")
    edited, removed = write("edited.txt", "The gull is brown."), write("removed.txt", "The gull is gone.")
    documents.update()
    assert len(texts(documents, "gull")) == 3

    before = edited.stat()
    while edited.stat().st_ctime_ns == before.st_ctime_ns:  # the clock of a file system is coarse
        edited.write_text("The gull is white.")  # the same size and, as after `cp -p`, the same time
        os.utime(edited, ns=(before.st_atime_ns, before.st_mtime_ns))
    removed.unlink()
    write("deep/added.txt", "The gull is new.")
    read, real = [], module.read_file
    monkeypatch.setattr(module, "read_file", lambda path: read.append(path.name) or real(path))
    documents.update()
    assert sorted(read) == ["added.txt", "edited.txt"]
    assert texts(documents, "gull") == ["The gull is grey.", "The gull is new.", "The gull is white."]
    assert texts(documents, "brown gone") == []


def test_a_bad_file_is_named_each_time_until_it_is_mended(write, documents):
    write("good.txt", "A tern.")
    write("a.txt", "A gull.")
    documents.update()
    write("a.txt", b"A gull \xff.")
    assert len(documents.update()) == len(documents.update()) == 1
    assert texts(documents, "gull") == []
    write("a.txt", "A gull again.")
    assert documents.update() == []
    assert texts(documents, "gull") == ["A gull again."]


def test_an_interrupted_update_keeps_the_old_passages(write, documents, monkeypatch):
    write("a.csv", "id,text\n1,An old gull.\n")
    documents.update()
    write("a.csv", "id,text\n1,A new gull.\n2,A tern.\n")

    def interrupted(path, real=module.read_file):
        yield next(real(path))
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(module, "read_file", interrupted)
        documents.update()
    assert texts(documents, "gull") == ["An old gull."]
    documents.update()
    assert texts(documents, "gull") == ["A new gull."]


def test_hidden_files_tools_folders_and_pictures_are_passed_over_quietly(write, documents):
    for name in (".secret.txt", ".git/a.txt", "node_modules/a.md", "~$draft.docx", "a.png", "a.tar.gz"):
        write(name, "A gull.")
    write("a.txt", "A tern.")
    assert documents.update() == []
    assert texts(documents, "gull") == []


def test_a_named_file_of_any_kind_is_tried_as_text(write, home):
    with closing(Documents([str(write("NOTES", "A gull."))], home)) as documents:
        assert texts(documents, "gull") == ["A gull."]


def test_odd_entries_neither_hang_nor_stop_the_rest(write, documents):
    folder = write("a.txt", "A gull.").parent
    os.mkfifo(folder / "pipe.txt")
    (folder / "dangling.txt").symlink_to("nowhere")
    (folder / "loop").symlink_to(folder)
    (folder / "copy.md").symlink_to(write("b.md", "# Terns\n\nA tern."))
    dangling, pipe = documents.update()
    assert "dangling.txt does not exist" in dangling and "pipe.txt is not a file" in pipe
    assert texts(documents, "gull tern") == ["# Terns\n\nA tern.", "A gull."]


def test_nothing_to_search_gets_one_line_with_the_remedy(write, documents, home):
    with pytest.raises(UsageError, match=r"No readable documents in .*docs\. Add Markdown"):
        documents.update()
    write("scan.pdf", pdf(""))
    with pytest.raises(UsageError, match=r"No readable documents.*scan\.pdf.*OCR"):
        documents.update()
    with pytest.raises(UsageError, match="typo does not exist"):
        Documents(["typo"], home).update()


def test_a_home_that_cannot_be_written_is_named(write, tmp_path):
    path = write("a.txt", "A gull.")
    with pytest.raises(UsageError, match="RAY_AGENTS_HOME"):
        Documents([str(path)], path / "home").update()


@pytest.mark.parametrize("fault", ["damaged", "another version"])
def test_an_index_that_cannot_be_used_is_built_again(write, documents, home, fault):
    write("a.txt", "A gull.")
    documents.update()
    (file,) = home.rglob("*.sqlite")
    if fault == "damaged":
        file.write_bytes(b"no database" * 1000)
    else:
        with closing(sqlite3.connect(file)) as db:
            db.executescript("DROP TABLE terms; PRAGMA user_version = 999")
    documents.update()
    assert texts(documents, "gull") == ["A gull."]


def test_several_users_may_build_and_search_one_index_at_once(write, home):
    paths = [write(f"{n}.txt", f"Gull number {n}.") for n in range(10)]

    def use(_):
        with closing(Documents([str(paths[0].parent)], home)) as documents:
            documents.update()
            return len(texts(documents, "gull"))

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(use, range(4))) == [10] * 4


def test_a_hit_s_url_reads_its_page_or_record_and_without_the_fragment_the_file(write, documents):
    write("two pages é.pdf", pdf("A gull.", "A tern."))
    write("a.csv", "id,text\nno #1,A skua.\n2,An auk.\n")
    for query, whole in (("tern", ["A gull.", "A tern."]), ("skua", ["A skua.", "An auk."])):
        (hit,) = documents.search(query, 5)
        assert documents.read(hit.url) == [hit]
        assert [passage.text for passage in documents.read(hit.url.partition("#")[0])] == whole


def test_only_indexed_documents_can_be_read(write, documents, tmp_path):
    folder = write("a.txt", "A gull.").parent
    (tmp_path / "private.txt").write_text("Not shared.")
    for url in ((tmp_path / "private.txt").as_uri(), f"{folder.as_uri()}/../private.txt"):
        with pytest.raises(ToolError, match="not among the indexed documents"):
            documents.read(url)
