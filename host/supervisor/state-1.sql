-- A state database of version 1, with a row in each table. It never changes.
CREATE TABLE appliance (name TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT;
CREATE TABLE teams (id TEXT PRIMARY KEY, name TEXT NOT NULL UNIQUE, created_ms INTEGER NOT NULL,
  max_sandboxes INTEGER NOT NULL, max_vcpus INTEGER NOT NULL, max_memory_mib INTEGER NOT NULL,
  max_disk_mib INTEGER NOT NULL, max_lifetime_s INTEGER NOT NULL, pause_on_shutdown INTEGER NOT
  NULL) STRICT;
CREATE TABLE keys (id TEXT PRIMARY KEY, name TEXT NOT NULL, team TEXT NOT NULL REFERENCES teams ON
  DELETE CASCADE, role INTEGER NOT NULL, created_ms INTEGER NOT NULL, expires_ms INTEGER NOT NULL,
  sha256 BLOB NOT NULL UNIQUE) STRICT;
CREATE TABLE paused (id TEXT PRIMARY KEY, team TEXT NOT NULL REFERENCES teams, record BLOB NOT NULL)
  STRICT;
CREATE TABLE snapshots (id TEXT PRIMARY KEY, team TEXT NOT NULL REFERENCES teams, name TEXT NOT
  NULL, sandbox TEXT NOT NULL, saved TEXT NOT NULL, created_ms INTEGER NOT NULL, vcpus INTEGER NOT
  NULL, memory_mib INTEGER NOT NULL, disk_mib INTEGER NOT NULL, disk_only INTEGER NOT NULL,
  disk_synced INTEGER NOT NULL, stored_mib INTEGER NOT NULL, env BLOB NOT NULL, network BLOB NOT
  NULL) STRICT;
CREATE TABLE templates (id TEXT PRIMARY KEY, name TEXT NOT NULL UNIQUE, build TEXT NOT NULL,
  created_ms INTEGER NOT NULL) STRICT;
CREATE TABLE ceilings (team TEXT PRIMARY KEY REFERENCES teams ON DELETE CASCADE, revision INTEGER
  NOT NULL, sealed BLOB NOT NULL) STRICT;
CREATE TABLE secrets (team TEXT NOT NULL REFERENCES teams ON DELETE CASCADE, id TEXT NOT NULL
  UNIQUE, name TEXT NOT NULL, randomized INTEGER NOT NULL, version INTEGER NOT NULL, created_ms
  INTEGER NOT NULL, updated_ms INTEGER NOT NULL, sealed BLOB NOT NULL, UNIQUE (team, name)) STRICT;
CREATE TABLE volumes (id TEXT PRIMARY KEY, team TEXT NOT NULL REFERENCES teams, name TEXT NOT NULL,
  token TEXT NOT NULL, size_mib INTEGER NOT NULL, created_ms INTEGER NOT NULL, UNIQUE (team, name))
  STRICT;

INSERT INTO appliance VALUES ('node', '0badcafe');
INSERT INTO teams VALUES ('team', 'ops', 1, 2, 3, 4, 5, 6, 1);
INSERT INTO keys VALUES ('key', 'ci', 'team', 2, 1, 0, zeroblob(32));
INSERT INTO paused VALUES ('sandbox', 'team', x'01000000');
INSERT INTO snapshots VALUES ('snapshot', 'team', 'before:default', 'sandbox', 'dir', 1, 2, 512,
  8192, 0, 1, 9, x'00000000', x'');
INSERT INTO templates VALUES ('template', 'base', 'build', 1);
INSERT INTO ceilings VALUES ('team', 7, x'01');
INSERT INTO secrets VALUES ('team', 'secret', 'token', 0, 1, 1, 1, x'01');
INSERT INTO volumes VALUES ('volume', 'team', 'data', 'token', 64, 1);
PRAGMA user_version = 1;
