/*
 * steward_protocol.c - each of those files is `name = value` lines.
 * Runs in: init, steward, supervisor.
 */
#include "lib/steward_protocol.h"

#include <fcntl.h>

#include "lib/clock.h"
#include "lib/conf.h"

#define FLAG(owner, member) { CONF_FIELD(struct owner, member, CONF_FLAG) }
#define TEXT(owner, member) { CONF_FIELD(struct owner, member, CONF_TEXT) }
#define NUMBER(owner, member, most) { CONF_FIELD(struct owner, member, CONF_NUMBER), .max = (most) }
#define ALL(fields) fields, ARRAY_LEN(fields)

int restart_owe(struct error *err)
{
	AUTO_FD int mark = open(RESTART_FILE, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	return mark < 0 ? fail_errno(err, "make " RESTART_FILE) : 0;
}

void restart_forgive(void)
{
	unlink(RESTART_FILE);
}

bool restart_is_owed(void)
{
	return access(RESTART_FILE, F_OK) == 0;
}

static const struct conf_field facts_fields[] = {
	FLAG(machine_facts, installed), FLAG(machine_facts, secure_boot), FLAG(machine_facts, tpm),
	FLAG(machine_facts, sealed),	FLAG(machine_facts, persistent),
};

int facts_read(struct machine_facts *facts, struct error *err)
{
	*facts = (struct machine_facts){ 0 };
	return conf_read(AT_FDCWD, RUN_DIR "/machine", ALL(facts_fields), facts, err);
}

int facts_write(const struct machine_facts *facts, struct error *err)
{
	return conf_write(RUN_DIR, "machine", ALL(facts_fields), facts, err);
}

static const struct conf_field screen_fields[] = {
	NUMBER(screen, uptime_s, UINT32_MAX),
	TEXT(screen, urls),
	TEXT(screen, fingerprint),
	TEXT(screen, problem),
	NUMBER(screen, running, UINT32_MAX),
	NUMBER(screen, paused, UINT32_MAX),
};

/* Not in RUN_DIR, where each write has the supervisor read the routes again. */
int screen_read(struct screen *screen, struct error *err)
{
	*screen = (struct screen){ 0 };
	return conf_read(AT_FDCWD, "/run/screen", ALL(screen_fields), screen, err);
}

int screen_write(const struct screen *screen, struct error *err)
{
	return conf_write("/run", "screen", ALL(screen_fields), screen, err);
}

static const struct conf_field update_fields[] = {
	NUMBER(update_record, format, 1),
	NUMBER(update_record, state, UPDATE_FAILED),
	NUMBER(update_record, slot, 1),
	TEXT(update_record, from),
	TEXT(update_record, to),
	NUMBER(update_record, time_s, UINT32_MAX),
	TEXT(update_record, cause),
	FLAG(update_record, had_address),
	FLAG(update_record, may_lose_memory),
};

int update_record_read(struct update_record *record, struct error *err)
{
	*record = (struct update_record){ 0 };
	if (conf_read(AT_FDCWD, DATA_DIR "/update", ALL(update_fields), record, err) < 0)
		return err->kind == ERR_NOT_FOUND ? 0 : -1;
	return 0;
}

int update_record_write(struct update_record *record, enum update_state state, struct error *err)
{
	record->format = 1;
	record->state = state;
	record->time_s = (uint32_t)(clock_wall_ms() / 1000);
	return conf_write(DATA_DIR, "update", ALL(update_fields), record, err);
}
