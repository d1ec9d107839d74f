/*
 * news_fuzz.c - etcd's changes and S3's objects, as a subverted `cluster` gives them; and entries
 * that a subverted node has sealed. A batch is stored whole or not at all, the revision never goes
 * back, what is stored can be loaded again, and no entry names a path outside the folders for them.
 * An object is written only within its file, and a sweep deletes none that an entry names.
 *
 *   E  u8 kind, u8 revision, u8 flaw, string name, u16 length, that much payload, payload
 *                                  put an entry with that parcel and that body. It is sealed here;
 *                                  then a bit is flipped (1), or it is put at another's key (2)
 *   R  u8 kind, u8 revision, string name, u16 length, that much payload, cells
 *                                  the same for a row. A cell is string column, u8 type, string
 *   D  u8 kind, u8 revision, string name          delete one
 *   b  payload                                    any steps
 *   N  u8 flags, u8 head, u8 revision             send the steps so far as a frame of news
 *   W  bytes                                      any bytes, in place of a frame
 *   O  payload                                    `cluster` will answer so about an object
 *   F  u8 pieces                                  fetch a file from those answers
 *   S                                             sweep the bucket by them
 *
 * Each input begins with a founder that has heard nothing yet.
 */
#include "lib/test.h"

#include <sys/socket.h>
#include <sys/stat.h>

#include "appliance.h"
#include "common/args.h"
#include "common/target.h"
#include "common/wire.h"
#include "node/courier.h"
#include "node/news.h"
#include "node/parcel.h"
#include "node/sweep.h"
#include "node/upload.h"
#include "template.h"

#define FILE_LEN (64 * KIB)
#define FORGED "forged" /* begins the name of every entry that has a flaw */
#define BUILDS_DIR TEMPLATES_DIR "/" TEMPLATE_TEAMS_FOLDER

enum { FLIPPED = 1, MOVED };

static struct buf blank_database, steps, unsent, answers;
static struct news known;
static int store_end = -1;

/* Other nodes' keys would stay for every later input. */
WRAP(bool, vault_add_keys, struct reader keys)
{
	return keys.left >= VAULT_KEY_LEN;
}

WRAP(int, courier_open_store, UNUSED const struct charter *charter, UNUSED struct error *failure)
{
	const int fd = wire_open(SOCK_STREAM, &store_end);

	wire_send(store_end, answers.data, answers.len);
	buf_free(&answers);
	return fd;
}

WRAP(int, proposal_commit, UNUSED struct proposal *proposal, UNUSED struct error *failure)
{
	return 0;
}

static void add_cells(struct reader args, struct buf *row)
{
	while (args.left) {
		AUTO_FREE char *column = args_string(&args);
		const uint8_t type = reader_u8(&args);
		AUTO_FREE char *value = args.bad ? xstrdup("") : args_string(&args);

		buf_text(row, column);
		buf_u8(row, type);
		buf_u32(row, (uint32_t)strlen(value));
		buf_add(row, value, strlen(value));
		if (args.bad)
			return;
	}
}

static void put(struct reader args, bool is_row)
{
	const enum kind kind = reader_u8(&args) % (KIND_COUNT + 1);
	const uint8_t revision = reader_u8(&args), flaw = is_row ? 0 : reader_u8(&args) % 3;
	AUTO_FREE char *given = args_string(&args);
	AUTO_FREE char *name = xasprintf("%s%s", flaw ? FORGED : "", given);
	const size_t wanted = reader_u16(&args), len = MIN(wanted, args.left);
	AUTO_BUF struct buf parcel = { 0 }, body = { 0 }, sealed = { 0 };

	if (args.bad || strncmp(given, FORGED, strlen(FORGED)) == 0)
		return;
	args_add_payload(reader_part(&args, len), &parcel);
	(is_row ? add_cells : args_add_payload)(args, &body);
	entry_seal(&(struct etcd_entry){ kind, name, 0, buf_reader(&parcel), buf_reader(&body) },
		   &sealed);
	sealed.data[sealed.len / 2] ^= flaw == FLIPPED;
	step_add(&steps,
		 (struct step){ STEP_PUT, entry_key(kind, flaw == MOVED ? given : name).text,
				revision, buf_reader(&sealed) });
}

static void delete(struct reader args)
{
	const enum kind kind = reader_u8(&args) % (KIND_COUNT + 1);
	const uint8_t revision = reader_u8(&args);
	AUTO_FREE char *name = args_string(&args);

	step_add(&steps, (struct step){ STEP_DELETE, entry_key(kind, name).text, revision });
}

static void check_name(const char *text)
{
	assert_true(*text && *text != '.' && !strchr(text, '/'));
}

static void check_place(const char *place)
{
	assert_memory_equal(place, DATA_DIR "/", strlen(DATA_DIR "/"));
	assert_null(strstr(place, "/."));
	assert_non_null(strchr(place + strlen(DATA_DIR "/"), '/'));
}

static void check_each(const char *sql, void (*check)(const char *))
{
	struct db db = db_begin(&err);

	for (bool more = db_run(&db, sql, ""); more; more = db_next(&db))
		check(db_text(&db, 0));
	assert_ok(db_commit(&db));
}

static void check_stored(void)
{
	struct news stored = { 0 };

	list_init(&stored.entries);
	assert_ok(news_load(&stored, &err));
	assert_int_equal(stored.revision, known.revision);
	assert_int_equal(stored.head, known.head);
	LIST_EACH(entry, &stored.entries, struct etcd_entry, link) {
		assert_int_not_equal(strncmp(entry->name, FORGED, strlen(FORGED)), 0);
		if (entry->parcel.left)
			check_place(parcel_read(entry->parcel).place);
	}
	news_free(&stored);
	check_each("SELECT id FROM teams UNION SELECT root FROM images"
		   " UNION SELECT saved FROM snapshots UNION SELECT id FROM builds"
		   " UNION SELECT digest FROM parcels UNION SELECT upload FROM parcels",
		   check_name);
}

static void read_database(struct buf *content)
{
	assert_ok(file_read(AT_FDCWD, APPLIANCE_DATABASE, 64 * MIB, content, &err));
}

static void take(struct reader bytes)
{
	AUTO_FD int far_end = -1, near_end = wire_open(SOCK_STREAM, &far_end);
	AUTO_BUF struct buf before = { 0 }, after = { 0 };
	struct news news = { known.revision, known.head };
	int result;

	wire_send(far_end, bytes.at, bytes.left);
	read_database(&before);
	list_init(&news.entries);
	result = news_take(near_end, &news, &err);
	news_free(&news);
	if (result == 0 && !news.is_removed) {
		assert_true(news.revision >= known.revision);
		known = news;
		return;
	}
	read_database(&after);
	assert_int_equal(after.len, before.len);
	assert_int_equal(memcmp(after.data, before.data, after.len), 0);
}

static void add_frame(struct buf *out, const struct buf *content)
{
	buf_u32(out, (uint32_t)content->len);
	buf_u8(out, 0);
	buf_add(out, content->data, content->len);
}

/* One that does not end its batch is sent along with the next. */
static void send_news(struct reader args)
{
	const uint8_t flags = reader_u8(&args), head = reader_u8(&args);
	AUTO_BUF struct buf frame = { 0 };

	buf_u8(&frame, flags);
	buf_u64(&frame, reader_u8(&args));
	buf_add(&frame, steps.data, steps.len);
	if (head)
		step_add(&frame, (struct step){ STEP_PUT, CLUSTER_HEAD_KEY, head });
	buf_free(&steps);
	add_frame(&unsent, &frame);
	if (!(flags & NEWS_ENDS))
		return;
	take(buf_reader(&unsent));
	buf_free(&unsent);
}

static void add_answer(struct reader args)
{
	AUTO_BUF struct buf content = { 0 };

	args_add_payload(args, &content);
	add_frame(&answers, &content);
}

static void fetch(struct reader args)
{
	const struct parcel_file file = { .upload = "upload",
					  .pieces = reader_u8(&args),
					  .len = FILE_LEN };
	AUTO_FD int fd = test_file(0);

	if (upload_fetch(&file, fd, &err) < 0)
		appliance_check_error(&err);
	assert_int_equal(lseek(fd, 0, SEEK_END), FILE_LEN);
	close(take_fd(&store_end));
}

static void check_unused(const char *object)
{
	AUTO_FREE char *upload = xmemdup(object, strcspn(object, "/"));
	struct db db = db_begin(&err);

	assert_false(db_run(&db, "SELECT 1 FROM parcels WHERE upload = ?", "t", upload));
	assert_ok(db_commit(&db));
}

static void sweep(void)
{
	AUTO_BUF struct buf asked = { 0 };

	sweep_run(&err);
	while (cluster_receive(store_end, &asked, &err) == 0) {
		struct reader r = buf_reader(&asked);

		if (reader_u8(&r) == OBJECT_DELETE)
			check_unused(reader_text(&r));
	}
	close(take_fd(&store_end));
}

static void step(uint8_t op, struct reader args)
{
	if (op == 'E' || op == 'R')
		put(args, op == 'R');
	else if (op == 'D')
		delete (args);
	else if (op == 'b')
		args_add_payload(args, &steps);
	else if (op == 'N')
		send_news(args);
	else if (op == 'W')
		take(args);
	else if (op == 'O')
		add_answer(args);
	else if (op == 'F')
		fetch(args);
	else if (op == 'S')
		sweep();
}

static void setup(void)
{
	static const uint8_t key[VAULT_KEY_LEN] = { 1 };
	static const struct membership own = { "node", "mark", .is_founder = true,
					       .charter.vault_key = key };

	appliance_setup();
	appliance_enter();
	appliance_open_database();
	membership = &own;
	check_stored();
	read_database(&blank_database);
	assert_ok(mkdir(TEMPLATES_DIR, 0700));
	appliance_leave();
}

/* As a new file: ext4 would flush one that replaces another. */
static void blank_the_database(void)
{
	AUTO_FD int fd = -1;

	assert_ok(unlink(APPLIANCE_DATABASE));
	assert_ok(fd = creat(APPLIANCE_DATABASE, 0600));
	assert_ok(fd_write(fd, blank_database.data, blank_database.len));
}

static void begin(void)
{
	appliance_enter();
	known = (struct news){ 0 };
	blank_the_database();
	assert_ok(mkdir(BUILDS_DIR, 0700));
}

static void end(void)
{
	check_stored();
	buf_free(&steps);
	buf_free(&unsent);
	buf_free(&answers);
	dir_delete(BUILDS_DIR);
	appliance_leave();
}

const struct target target = { setup, begin, step, end };
