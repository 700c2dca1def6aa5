"""Finding the files that can be documents, with no engine."""

from nextspeaker.knowledge.folders import files_in
from nextspeaker.knowledge.formats import media_type_of

__all__ = ["files_in", "media_type_of"]
