"""An index that is built on first use, and searched with plain arguments."""

from ray_agents import DocumentQuery
from ray_agents.documents.collection import Documents
from ray_agents.documents.store import revision


class Library(Documents):
    def search(self, text, limit=5, **filters):
        if not revision(self.folder):
            self.update()
        return super().search(DocumentQuery(text, limit, **filters))
