"""Graph memory, and the social graph, which is a view of the people in it."""

from collections.abc import Iterable
from typing import Annotated, Literal

from msgspec import Meta

from hmapdev.runtime import codec
from hmapdev.runtime.errors import CallError
from hmapdev.runtime.services.database import Database, reads, writes
from hmapdev.runtime.services.methods import method
from homeagent.wire.frames import Json
from homeagent.wire.records import Person, Triple

MAX_RECALLED = 1000

Depth = Annotated[int, Meta(ge=0, le=100)]

_SCHEMA = """
CREATE TABLE IF NOT EXISTS entities (
    name TEXT PRIMARY KEY, type TEXT NOT NULL, mention_count INTEGER NOT NULL
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS relations (
    source_name TEXT, relation_type TEXT, target_name TEXT, confidence REAL,
    sentence TEXT, media_digests TEXT, purged INTEGER NOT NULL DEFAULT 0,
    UNIQUE (source_name, relation_type, target_name)
);
CREATE INDEX IF NOT EXISTS relations_by_target ON relations (target_name)
"""
_MENTION = """
INSERT INTO entities VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET
    mention_count = mention_count + excluded.mention_count,
    type = iif(excluded.type = '', type, excluded.type)
"""
_TOUCHING = """
SELECT source_name, relation_type, target_name, confidence FROM relations
WHERE (source_name IN (SELECT value FROM json_each(?1))
    OR target_name IN (SELECT value FROM json_each(?1))) AND NOT purged
ORDER BY confidence DESC, rowid LIMIT ?2
"""
_PURGE_BY = {
    "subject": "source_name = ?",
    "relation": "relation_type = ?",
    "object": "target_name = ?",
    "subject_contains": "instr(source_name, ?)",
    "object_contains": "instr(target_name, ?)",
    "entity": "? IN (source_name, target_name)",
}
_IS_PERSON = "lower(type) = 'person'"


def _array(names: Iterable[str]) -> str:
    return codec.dumps(list(names)).decode()


class GraphMemory:
    def __init__(self, database: Database) -> None:
        self.database = database
        database.ensure(_SCHEMA)

    @method("memory.commit")
    @writes
    def commit(self, triples: tuple[Json, ...] = ()) -> None:
        given = [{key: value for key, value in t.items() if value is not None} for t in triples]
        for triple in codec.checked(given, list[Triple], "triples"):
            statement = triple["subject"], triple["relation"], triple["object"]
            if not all(statement):
                raise CallError("a triple needs a subject, a relation and an object")
            self.database.run(_MENTION, statement[0], triple.get("subject_type", ""), 1)
            self.database.run(_MENTION, statement[2], triple.get("object_type", ""), 1)
            self.database.run(
                "REPLACE INTO relations VALUES (?, ?, ?, ?, ?, ?, 0)",
                *statement,
                triple.get("confidence") or 1.0,
                triple.get("sentence_text", ""),
                _array(triple.get("media_digests", ())),
            )

    @method("memory.recall")
    @reads
    def recall(self, query: tuple[str, ...] = (), depth: Depth = 1) -> Json:
        """Entities whose names contain a word of the query, and all within `depth` steps."""
        frontier = self.database.column(
            "SELECT name FROM entities, json_each(?) WHERE instr(lower(name), lower(value)) "
            "GROUP BY name ORDER BY max(name = value) DESC, mention_count DESC LIMIT ?",
            _array(filter(None, query)),
            MAX_RECALLED,
        )
        names = dict.fromkeys(frontier)
        relations: dict[tuple[str, ...], Json] = {}
        for _ in range(depth):
            found = self.database.records(_TOUCHING, _array(frontier), MAX_RECALLED)
            frontier = []
            for relation in found[: MAX_RECALLED - len(relations)]:
                relations[tuple(relation.values())] = relation
                ends = {relation["source_name"]: None, relation["target_name"]: None}
                frontier += [name for name in ends if name not in names]
                names |= ends
        entities = self.database.records(
            "SELECT name, entities.type, mention_count FROM json_each(?) JOIN entities "
            "ON name = value ORDER BY key",
            _array(names),
        )
        return {"entities": entities, "relations": list(relations.values())}

    @method("memory.introspect")
    @reads
    def introspect(self) -> Json:
        value = self.database.value
        return {
            "entity_count": value("SELECT count(*) FROM entities"),
            "relation_count": value("SELECT count(*) FROM relations WHERE NOT purged"),
            "purged_count": value("SELECT count(*) FROM relations WHERE purged"),
        }

    @method("memory.merge")
    @writes
    def merge(self, source: str, target: str) -> Json:
        run = self.database.run
        entity = run("SELECT type, mention_count FROM entities WHERE name = ?", source).fetchone()
        if not entity or not target or source == target:
            return {"merged": 0}
        count = "SELECT count(*) FROM relations WHERE ? IN (source_name, target_name)"
        merged = self.database.value(count, source)
        for end in ("source_name", "target_name"):
            run(f"UPDATE OR REPLACE relations SET {end} = ? WHERE {end} = ?", target, source)
        run(_MENTION, target, *entity)
        run("DELETE FROM entities WHERE name = ?", source)
        return {"merged": merged}

    @method("memory.purge")
    @writes
    def purge(self, criteria: dict[str, str], mode: Literal["soft", "hard", ""] = "soft") -> Json:
        if not criteria or not all(criteria.values()) or criteria.keys() - _PURGE_BY:
            raise CallError(f"memory.purge takes non-empty criteria from: {', '.join(_PURGE_BY)}")
        where, run = " AND ".join(_PURGE_BY[key] for key in criteria), self.database.run
        if mode != "hard":
            hide = f"UPDATE relations SET purged = 1 WHERE NOT purged AND {where}"
            return {"purged": run(hide, *criteria.values()).rowcount}
        purged = run(f"DELETE FROM relations WHERE {where}", *criteria.values()).rowcount
        run(
            "DELETE FROM entities WHERE name NOT IN "
            "(SELECT source_name FROM relations UNION SELECT target_name FROM relations)"
        )
        return {"purged": purged}


class SocialGraph:
    """People are entities of type `person`. A relation to anything else is a trait."""

    def __init__(self, database: Database) -> None:
        self.database = database

    def _person(self, name: str) -> Person | None:
        if not self.database.value(f"SELECT {_IS_PERSON} FROM entities WHERE name = ?", name):
            return None
        person = Person(name=name, traits={}, relations=[])
        for relation, other, is_person, outgoing in self.database.run(
            f"SELECT relation_type, name, {_IS_PERSON}, source_name = ?1 FROM relations "
            "JOIN entities ON name = iif(source_name = ?1, target_name, source_name) "
            "WHERE (source_name = ?1 OR target_name = ?1) AND NOT purged ORDER BY relations.rowid",
            name,
        ):
            if is_person:
                person["relations"].append({"person": other, "relation": relation})
            elif outgoing:
                person["traits"][relation] = other
        return person

    @method("social.getPerson")
    @reads
    def person(self, name: str) -> Json:
        return {"person": self._person(name)}

    @method("social.getTrait")
    @reads
    def trait(self, name: str, trait: str) -> Json:
        person = self._person(name)
        traits = person["traits"] if person else {}
        return {"value": traits.get(trait, ""), "found": trait in traits}

    @method("social.getRelations")
    @reads
    def relations(self, name: str) -> Json:
        person = self._person(name)
        return {"relations": person["relations"] if person else []}

    @method("social.getNetwork")
    @reads
    def network(self, name: str, depth: Depth = 1) -> Json:
        network: list[Person] = []
        queue, seen = [(name, 0)], {name}
        for current, distance in queue:
            if distance > depth or len(network) == MAX_RECALLED:
                break
            if person := self._person(current):
                network.append(person)
                new = sorted({relation["person"] for relation in person["relations"]} - seen)
                seen.update(new)
                queue += [(other, distance + 1) for other in new]
        return {"network": network}

    @method("social.listPersons")
    @reads
    def persons(self) -> Json:
        return {"persons": self.database.column(f"SELECT name FROM entities WHERE {_IS_PERSON}")}
