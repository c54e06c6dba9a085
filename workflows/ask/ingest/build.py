"""build_index: a folder of documents → an index, touching only what has changed."""

import logging
import os
from collections.abc import Callable, Iterable, Sequence
from datetime import date
from hashlib import sha256
from pathlib import Path

import numpy as np
from llama_index.core.embeddings import BaseEmbedding

from workflows.ask.index import storage
from workflows.ask.index.clause import Clause, DocumentVersion
from workflows.ask.index.embedding import LocalEmbedding, embed, embedding_for
from workflows.ask.index.index import Changes, Index
from workflows.ask.index.storage import PASSAGE, IndexedDocument, IndexMetadata
from workflows.ask.index.versions import in_force, unordered
from workflows.ask.ingest.edition import edition_of
from workflows.ask.ingest.labels import SETTINGS_SUFFIXES, Entry, front_matter, merged_labels, read_settings
from workflows.ask.ingest.lines import lines_of
from workflows.ask.ingest.passages import passages
from workflows.ask.ingest.split import clauses_of, sections_of
from workflows.ask.search.bm25 import postings_of
from workflows.ask.search.rewrite import is_word
from workflows.ask.search.terms import key, words
from workflows.core.errors import InputError, UsageError
from workflows.documents.encoding import StrPath, opened
from workflows.documents.reading import DOCUMENT_SUFFIXES, SAVE_AS, files_in, read_document, unread_notice
from workflows.runs.api import Location
from workflows.runs.errors import StoreError
from workflows.runs.review_entries import UNREADABLE, item_id
from workflows.runs.store import open_store

logger = logging.getLogger(__name__)

_READER_VERSION = 3  # Raise it when files are split or counted differently, so that the next build reads them again.


def build_index(
    folder: StrPath,
    out: StrPath | None = None,
    *,
    embedding: str | BaseEmbedding | None = None,
    encoding: str | None = None,
    store: "Location | bool" = True,
    progress: Callable[[list[str]], Iterable[str]] = iter,
) -> Index:
    """Index the documents in `folder`, or bring their index up to date.

    Args:
        out: The index's name or folder.
        embedding: A hub id, a folder or a LlamaIndex embedding. By default, the index's own or one from models.yaml.
        store: Where a file that cannot be read is queued for review, as for `record`.
        progress: Wraps the list of file names, as `tqdm` does.
    """
    root, file = Path(folder).expanduser(), storage.index_file(out)
    files = _documents(root)
    if not files and not file.is_file():
        raise InputError(f"{root} holds no PDF, Word, PowerPoint, HTML, Markdown, text, mail or image file.")
    settings = read_settings(root, files)
    entries = settings.entries_by_file(files)
    if file.parent.is_file():
        raise UsageError(f"{file.parent} is a file. An index is a folder.")
    file.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    with storage.opened(file, write=True) as stored:
        before = stored.about()
        model = _model(embedding, before)
        about = IndexMetadata(
            embedding=model.model_name, local=isinstance(model, LocalEmbedding), glossary=settings.glossary
        )
        stored.start(afresh=before is not None and before.embedding != about.embedding)
        old, changes, vocabulary = stored.digests(), Changes([], [], [], [], {}), set[str]()
        for name in progress(list(files)):
            try:
                digest = _digest(files[name], entries[name], encoding)
                if old.get(name) == digest:
                    changes.unchanged.append(name)
                    continue
                edition, clauses, unread = read_clauses(files[name], name, entries[name], encoding)
            except InputError as error:
                changes.problems[name] = str(error)
                continue
            if unread:
                changes.problems[name], digest = unread, ""  # It is read again, as OCR may have been installed since.
            entry = index_document(digest, edition, clauses, model, stored.entries([name] if name in old else []))
            stored.put(entry)
            vocabulary.update(entry.words)
            (changes.changed if name in old else changes.added).append(name)
        changes.removed.extend(sorted(old.keys() - {*changes.unchanged, *changes.changed}))
        fresh = sorted(vocabulary - stored.words().keys())
        stored.finish(about, changes.removed, dict(zip(fresh, embed(model, fresh).astype(np.float16), strict=True)))
    index = Index(file.parent, embedding=model)
    index.changes = changes
    for name, problem in changes.problems.items():
        _queue(files[name], problem, index, store)
    for unclear, other in unordered(index._corpus().editions, date.today()):
        if unclear.document not in changes.problems:
            changes.problems[unclear.document] = _unordered_notice(unclear, other)
            logger.warning("%s", changes.problems[unclear.document])
    if touched := {*changes.added, *changes.changed}:
        _report_versions(index, touched)
    return index


def read_clauses(
    file: Path, name: str, entries: Sequence[Entry], encoding: str | None = None
) -> tuple[DocumentVersion, list[Clause], str]:
    """The file's edition and clauses, and a notice if a part of it could not be read."""
    document = read_document(file, encoding)
    parts = sections_of(lines_of(document))
    edition = edition_of(name, parts, merged_labels(front_matter(document.text), entries))
    if not (clauses := clauses_of(parts, edition)):
        raise InputError(f"{file} has headings but no text under them.")
    return edition, clauses, unread_notice(document)


def index_document(
    digest: str,
    edition: DocumentVersion,
    clauses: list[Clause],
    model: BaseEmbedding,
    earlier: Iterable[IndexedDocument] = (),
) -> IndexedDocument:
    """A passage that an `earlier` entry holds is not embedded again."""
    texts = [(at, text) for at, clause in enumerate(clauses) for text in _embedded(clause)]
    vectors = {
        int(one): row for entry in earlier for one, row in zip(entry.passages["key"], entry.vectors, strict=True)
    }
    fresh = list(dict.fromkeys(text for _, text in texts if key(text) not in vectors))
    vectors |= zip(map(key, fresh), embed(model, fresh).astype(np.float16), strict=True)
    searched = [" ".join([*dict.fromkeys([edition.title, *one.headings]), one.text]) for one in clauses]
    return IndexedDocument(
        digest,
        edition,
        sorted({word for text in searched for word in words(text) if is_word(word)}),
        clauses,
        postings_of(searched),
        np.array([(key(text), at) for at, text in texts], PASSAGE),
        np.array([vectors[key(text)] for _, text in texts]),
    )


def _embedded(clause: Clause) -> list[str]:
    """An article speaks for itself, and its number is noise. A section often names its subject only in its heading."""
    body = clause.text.removeprefix(clause.number).strip() or clause.text
    heading = (
        f"{clause.headings[-1]}: " if clause.headings and not clause.text.startswith(clause.number or "\0") else ""
    )
    return [heading + body[start:end] for start, end in passages(body)]


def _documents(root: Path) -> dict[str, Path]:
    if not root.is_dir():
        raise UsageError(
            f"{root} is a file; give the folder that holds it." if root.exists() else f"There is no folder {root}."
        )
    own = {*SETTINGS_SUFFIXES, ".sqlite", ".sqlite-journal"}
    files = [file for file in files_in(root, {*DOCUMENT_SUFFIXES, *SAVE_AS, *own}) if file.suffix.lower() not in own]
    return {os.fsencode(file.relative_to(root).as_posix()).decode(errors="backslashreplace"): file for file in files}


def _model(asked: str | BaseEmbedding | None, before: IndexMetadata | None) -> BaseEmbedding:
    if asked is not None or before is None:
        return embedding_for(asked)
    if not before.local:
        raise UsageError(f"The index was embedded with {before.embedding}. Pass that model, or another, as embedding.")
    return LocalEmbedding(model_name=before.embedding)


def _digest(file: Path, entries: Sequence[Entry], encoding: str | None) -> str:
    kinds = [entry.names_the_file for entry in entries]
    digest = sha256(ascii((_READER_VERSION, merged_labels({}, entries), kinds, encoding)).encode())
    with opened(file) as stream:
        while block := stream.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def _queue(file: Path, problem: str, index: Index, store: "Location | bool") -> None:
    notice = f"{file} was not indexed in full. {problem}" if str(file) not in problem else problem
    if store is not False:
        payload = {"path": str(file.absolute()), "model": None, "index": str(index.path)}
        item = item_id(payload, problem)  # The same problem is queued once.
        try:
            open_store(None if store is True else store).review.add(UNREADABLE, payload, reason=notice, id=item)
            notice += f" It is review item {item}."
        except StoreError as error:
            notice += f" It could not be queued for review: {error}"
    logger.warning("%s", notice)


def _unordered_notice(unclear: DocumentVersion, other: DocumentVersion) -> str:
    readings = " or ".join(map(str, unclear.effective_readings))
    cause = f"its date can mean {readings}" if readings else "it states no date"
    return (
        f"It is not clear whether {unclear.document} replaces {other.document}, because {cause}. Both are searched. "
        'Give it the label "effective" in tenon.yaml, or move the older one to a folder named archive.'
    )


def _report_versions(index: Index, names: set[str]) -> None:
    """Versions are told by their titles, so say which files were taken for versions, in case they are not."""
    editions = index._corpus().editions
    current = {edition.document for edition in in_force(editions, date.today())}
    touched = {edition.policy for edition in editions if edition.document in names}
    for name, earlier in index._corpus().predecessors.items():
        if name in names and not all(one.own_label_allows(()) for one in earlier):
            logger.warning("%s names no readers, so it keeps those of %s.", name, earlier[0].document)
    for edition in editions:
        if edition.document in names and edition.further_limits:
            logger.info("%s has several labels that limit its readers. A reader must meet each.", edition.document)
        if edition.policy in touched and edition.document not in current:
            rivals = [one.document for one in editions if one.policy == edition.policy and one.document in current]
            logger.info("%s is not in force today%s.", edition.document, f"; {rivals[0]} is" if rivals else "")
