import pytest

from tests.documents.library import Library


@pytest.fixture
def write(tmp_path):
    """Put a file under docs/."""

    def write(name, content):
        path = tmp_path / "docs" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def documents(tmp_path, home):
    (tmp_path / "docs").mkdir(exist_ok=True)
    documents = Library([str(tmp_path / "docs")], home)
    yield documents
    documents.close()
