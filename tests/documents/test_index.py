"""The index follows the files."""

import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest

from ray_agents.core.errors import UsageError
from ray_agents.documents import store
from ray_agents.documents.parallel import read_files
from tests.documents.library import Library
from tests.documents.samples import pdf


def texts(documents, query):
    return sorted(hit.text for hit in documents.search(query, 10))


def test_only_what_changed_is_read_again(write, documents):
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
    update = documents.update()
    assert (update.read, update.unchanged, update.removed) == (2, 1, 1)
    assert texts(documents, "gull") == ["The gull is grey.", "The gull is new.", "The gull is white."]
    assert texts(documents, "brown gone") == []


def test_a_bad_file_is_named_each_time_until_it_is_mended(write, documents):
    write("good.txt", "A tern.")
    write("a.txt", "A gull.")
    documents.update()
    write("a.txt", b"")
    assert len(documents.update().warnings) == len(documents.update().warnings) == 1
    assert texts(documents, "gull") == []
    write("a.txt", "A gull again.")
    assert documents.update().warnings == []
    assert texts(documents, "gull") == ["A gull again."]


def test_an_update_that_stops_within_a_file_keeps_its_old_passages(write, documents):
    write("a.csv", "id,text\n1,An old gull.\n")
    documents.update()
    write("a.csv", "id,text\n1,A new gull.\n2,A tern.\n")

    def first_only(rows):
        yield next(rows)
        raise KeyboardInterrupt

    def interrupted(paths, prepare):
        for reading in read_files(paths, prepare):
            yield replace(reading, documents=first_only(reading.documents))

    with pytest.raises(KeyboardInterrupt):
        documents.update(read=interrupted)
    assert texts(documents, "gull") == ["An old gull."]
    documents.update()
    assert texts(documents, "gull") == ["A new gull."]


def test_an_interrupted_update_carries_on_where_it_stopped(write, documents):
    for n in range(10):
        write(f"{n}.txt", f"Gull number {n}.")

    def stop(done, total):
        if done >= 0.4 * total:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        documents.update(stop)
    update = documents.update()
    assert (update.read, update.unchanged, len(texts(documents, "gull"))) == (6, 4, 10)


def test_a_crash_between_the_two_commits_leaves_no_stray_terms(write, documents, monkeypatch):
    write("a.txt", "A gull.")
    documents.update()
    lost = write("b.txt", "An albatross.")
    with monkeypatch.context() as patch:
        patch.setattr(store.Writer, "commit", lambda writer: writer._words.commit())
        documents.update()
    lost.unlink()
    write("c.txt", "A tern.")
    documents.update()
    assert (texts(documents, "tern"), documents._open.corpus.size) == (["A tern."], 2)


def test_hidden_files_are_passed_over_quietly_and_other_kinds_in_one_line(write, documents):
    for name in (".secret.txt", ".git/a.txt", "node_modules/a.md", "~$draft.docx", "a.mp3", "b.mp3", "a.zip"):
        write(name, "A gull.")
    write("a.txt", "A tern.")
    (warning,) = documents.update().warnings
    assert "3 files" in warning and "2 .mp3" in warning
    assert texts(documents, "gull") == []


def test_a_named_file_of_any_kind_is_tried_as_text(write, home):
    with closing(Library([str(write("NOTES", "A gull."))], home)) as documents:
        assert texts(documents, "gull") == ["A gull."]


def test_odd_entries_neither_hang_nor_stop_the_rest(write, documents):
    folder = write("a.txt", "A gull.").parent
    os.mkfifo(folder / "pipe.txt")
    (folder / "dangling.txt").symlink_to("nowhere")
    (folder / "loop").symlink_to(folder)
    (folder / "copy.md").symlink_to(write("b.md", "# Terns\n\nA tern."))
    dangling, pipe = documents.update().warnings
    assert "dangling.txt does not exist" in dangling and "pipe.txt is not a file" in pipe
    assert texts(documents, "gull tern") == ["# Terns\n\nA tern.", "A gull."]


def test_nothing_to_search_gets_one_line_with_the_remedy(write, documents, home):
    with pytest.raises(UsageError, match=r"No readable documents in .*docs\. Add text"):
        documents.update()
    write("broken.pdf", "No PDF.")
    with pytest.raises(UsageError, match=r"No readable documents.*broken\.pdf"):
        documents.update()
    with pytest.raises(UsageError, match="typo does not exist"):
        Library(["typo"], home).update()


def test_a_home_that_cannot_be_written_is_named(write, tmp_path):
    path = write("a.txt", "A gull.")
    with pytest.raises(UsageError, match="RAY_AGENTS_HOME"):
        Library([str(path)], path / "home").update()


@pytest.mark.parametrize("fault", ["damaged", "another version", "no terms"])
def test_an_index_that_cannot_be_used_is_built_again(write, documents, home, fault):
    write("a.txt", "A gull.")
    documents.update()
    documents.close()
    (file,) = home.rglob("*.sqlite")
    if fault == "damaged":
        file.write_bytes(b"no database" * 1000)
    elif fault == "no terms":
        (file.parent / "words" / "meta.json").write_text("{")
    else:
        with closing(sqlite3.connect(file)) as db:
            db.executescript("DROP TABLE names; PRAGMA user_version = 999")
    documents.update()
    assert texts(documents, "gull") == ["A gull."]


def test_several_users_may_build_and_search_one_index_at_once(write, home):
    paths = [write(f"{n}.txt", f"Gull number {n}.") for n in range(10)]

    def use(_):
        with closing(Library([str(paths[0].parent)], home)) as documents:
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
    documents.update()
    for url in ((tmp_path / "private.txt").as_uri(), f"{folder.as_uri()}/../private.txt", "../private.txt"):
        assert documents.read(url) == []
