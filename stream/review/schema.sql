-- Times are seconds since 1970. Each `_hash` of a name is its `subject_hash`.

-- One folded text. A decided case outlives its posts, so that later copies are not asked about again.
CREATE TABLE IF NOT EXISTS cases (
    id TEXT PRIMARY KEY,  -- The events' content_hash.
    sample INTEGER NOT NULL,
    rank REAL NOT NULL,
    decided_at REAL,
    decided_post INTEGER REFERENCES posts ON DELETE SET NULL,
    moderator_hash TEXT
);
CREATE INDEX IF NOT EXISTS waiting ON cases (sample, rank DESC) WHERE decided_at IS NULL;
CREATE INDEX IF NOT EXISTS decided ON cases (decided_at) WHERE decided_at IS NOT NULL;
CREATE INDEX IF NOT EXISTS undoable ON cases (decided_post) WHERE decided_post IS NOT NULL;

CREATE TABLE IF NOT EXISTS posts (
    -- Never used again, since an open page may still hold it.
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    case_id TEXT NOT NULL,
    post_hash TEXT NOT NULL,
    author_hash TEXT,
    rank REAL NOT NULL,
    labelled_at REAL NOT NULL,
    event BLOB NOT NULL,
    UNIQUE (case_id, post_hash)
);
CREATE INDEX IF NOT EXISTS by_post ON posts (post_hash);
CREATE INDEX IF NOT EXISTS by_author ON posts (author_hash);

CREATE TABLE IF NOT EXISTS erased (hash TEXT PRIMARY KEY, at REAL NOT NULL) WITHOUT ROWID;

-- How far each topic has been read. Kept here, it changes in one transaction with what was read.
CREATE TABLE IF NOT EXISTS offsets (
    topic TEXT,
    partition INTEGER,
    next INTEGER NOT NULL,
    PRIMARY KEY (topic, partition)
) WITHOUT ROWID;
