/*
 * build_test.c - the calls that a build makes.
 */
#include <netinet/in.h>

#include "defaults.h"
#include "enrol.h"
#include "root.h"
#include "testing.h"

/* Stand-ins for root.c, in which the root is the directory "merged". */
int root_open_layers(struct root_layers *layers, UNUSED struct error *err)
{
	*layers = (struct root_layers){
		.merged_fd = open("merged", O_PATH),
		.image_fd = open("image", O_PATH),
		.grafts = { { "/tmp", open("graft", O_PATH) }, { "/var/lib/docker", -1 } },
		.additions = { "/added", "/covered" },
	};
	return 0;
}

void root_close_layers(struct root_layers *layers)
{
	close(layers->merged_fd);
	close(layers->image_fd);
	close(layers->grafts[0].fd);
}

static struct outcome shell(const char *script)
{
	const struct outcome outcome = run_command((struct start){ .script = script });

	assert_int_equal(outcome.code, 0);
	return outcome;
}

static void send_item(struct peer *peer, const char *name, mode_t mode, const char *link)
{
	peer->begun = frame_begin(&peer->out, FRAME_ITEM);
	buf_text(&peer->out, in_dir(name));
	buf_u32(&peer->out, mode);
	buf_u64(&peer->out, 1234);
	buf_text(&peer->out, link);
	peer_end(peer);
}

TEST(items_replace_files_and_merge_directories)
{
	AUTO_PEER struct peer peer = peer_begin_path(FRAME_PLACE, in_dir("to"));

	shell("mkdir -p to/d && echo old >to/d/kept && ln -s kept to/d/file");
	peer_end(&peer);
	send_item(&peer, "to/d", S_IFDIR | 0750, "");
	send_item(&peer, "to/d/file", S_IFREG | 0640, "");
	peer_send(&peer, FRAME_DATA, "new\n", 4);
	send_item(&peer, "to/deep/twin", S_IFREG, in_dir("to/d/file"));
	send_item(&peer, "to/link", S_IFLNK | 0777, "d/kept");
	peer_send(&peer, FRAME_END, NULL, 0);
	peer_expect(&peer, FRAME_OK);
	assert_string_equal(shell("cd to; cat link deep/twin; stat -c '%a %Y' d d/file").out,
			    "old\nnew\n750 1234\n640 1234\n");
}

TEST(a_file_cannot_replace_a_directory)
{
	AUTO_PEER struct peer peer = peer_begin_path(FRAME_PLACE, in_dir("folder"));

	peer_end(&peer);
	send_item(&peer, "folder", S_IFREG | 0644, "");
	peer_expect_error(&peer, ERR_INVALID, "is a directory");
}

static void note_node(struct buf *notes, struct reader r)
{
	const char *path = reader_text(&r), *link;
	uint64_t size;

	reader_take(&r, 3 * sizeof(uint32_t) + sizeof(uint64_t) + sizeof(uint32_t));
	size = reader_u64(&r);
	reader_take(&r, 2 * sizeof(uint32_t));
	link = reader_text(&r);
	buf_printf(notes, "\n%s %lu>%s", path, size, link);
}

TEST(the_tree_has_the_grafts_and_none_of_the_additions)
{
	AUTO_PEER struct peer peer = peer_begin_path(FRAME_TREE, "/");
	AUTO_BUF struct buf notes = { 0 };

	shell("mkdir -p merged/tmp image graft && printf t >graft/t && printf own >image/covered &&"
	      "cd merged && printf ours | tee added covered && printf a >a && ln a b &&"
	      "ln -s a c && truncate -s 1G hole");
	peer_end(&peer);
	for (struct frame frame; (frame = peer_next(&peer)).type != FRAME_END;) {
		if (frame.type == FRAME_DATA) {
			buf_add(&notes, frame.payload.at, frame.payload.left);
			continue;
		}
		assert_int_equal(frame.type, FRAME_NODE);
		note_node(&notes, frame.payload);
	}
	buf_u8(&notes, '\0');
	assert_string_equal(notes.data, "\n/ 0>\n/a 1>a\n/b 0>/a\n/c 0>a\n/covered 3>own"
					"\n/hole 1073741824>\n/tmp 0>\n/tmp/t 1>t");
}

TEST(an_account_gets_the_first_free_id)
{
	struct account account = { 0 };
	struct error err;

	shell("mkdir etc && printf 'old:x:1000:1000::/:' >etc/passwd && echo g:x:1001: >etc/group");
	assert_int_equal(enrol_add("etc", "user", "/home/user", &account, &err), 0);
	assert_int_equal(account.uid, 1001);
	assert_true(file_is("etc/group", "g:x:1001:\nuser:x:1002:\n"));
	shell("grep -q ^user:x:1001:1002::/home/user: etc/passwd && test -s etc/sudoers.d/user");
	assert_int_equal(enrol_add("etc", "user", "/home/user", &account, &err), -1);
	assert_int_equal(err.kind, ERR_CONFLICT);
	assert_int_equal(enrol_add("etc", "a:b", "/home/a", &account, &err), -1);
}

/* Whether it is answered with OK, and not with "not yet". */
static bool passes(enum frame_type type, const void *payload, size_t len)
{
	AUTO_PEER struct peer peer = peer_connect(service_accept);
	struct frame reply;

	peer_send(&peer, type, payload, len);
	reply = peer_next(&peer);
	if (reply.type != FRAME_OK)
		assert_int_equal(reader_u32(&reply.payload), ERR_UNAVAILABLE);
	return reply.type == FRAME_OK;
}

TEST(a_port_is_found_once_it_listens)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	AUTO_FD int fd = socket(AF_INET, SOCK_STREAM, 0);
	socklen_t len = sizeof(address);
	uint16_t port;

	assert_int_equal(bind(fd, (struct sockaddr *)&address, len), 0);
	assert_int_equal(getsockname(fd, (struct sockaddr *)&address, &len), 0);
	port = ntohs(address.sin_port);
	assert_false(passes(FRAME_FIND_PORT, &port, sizeof(port)));
	assert_int_equal(listen(fd, 1), 0);
	assert_true(passes(FRAME_FIND_PORT, &port, sizeof(port)));
}

TEST(a_sweep_ends_what_a_command_left)
{
	shell("setsid sleep 600 >/dev/null 2>&1 &");
	assert_false(passes(FRAME_SWEEP, NULL, 0));
	AWAIT(passes(FRAME_SWEEP, NULL, 0));
}

/* Gives the start command's exit status, or -1 while it runs. */
static int follow_start(struct buf *output)
{
	AUTO_PEER struct peer peer = peer_begin(FRAME_START_STATUS);
	struct frame frame;

	peer_end(&peer);
	while ((frame = peer_next(&peer)).type == FRAME_STDOUT)
		buf_add(output, frame.payload.at, frame.payload.left);
	if (frame.type == FRAME_END)
		return -1;
	assert_int_equal(frame.type, FRAME_EXITED);
	return reader_u8(&frame.payload);
}

TEST(the_start_command_is_followed_and_runs_again_at_a_boot)
{
	AUTO_FD int dir = open(".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	AUTO_PEER struct peer peer = peer_begin(FRAME_DEFAULTS);
	AUTO_BUF struct buf output = { 0 };

	defaults_open(dir, dir);
	buf_text(&peer.out, test_dir);
	add_texts(&peer.out, LIST("MODE=ci"));
	buf_text(&peer.out, "");
	add_texts(&peer.out, LIST("/bin/sh", "-c", "echo $MODE | tee -a starts >&2; exit 3"));
	peer_end(&peer);
	peer_expect(&peer, FRAME_OK);
	AWAIT(follow_start(&output) == 3);
	buf_u8(&output, '\0');
	assert_string_equal(output.data, "ci\n");
	assert_true(file_is(DEFAULTS_ENVIRONMENT_FILE, "MODE=ci"));

	defaults_end_transcript();
	defaults_open(dir, dir);
	defaults_configured();
	AWAIT(file_is("starts", "ci\nci\n"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(items_replace_files_and_merge_directories),
		cmocka_unit_test(a_file_cannot_replace_a_directory),
		cmocka_unit_test(the_tree_has_the_grafts_and_none_of_the_additions),
		cmocka_unit_test(an_account_gets_the_first_free_id),
		cmocka_unit_test(a_port_is_found_once_it_listens),
		cmocka_unit_test(a_sweep_ends_what_a_command_left),
		cmocka_unit_test(the_start_command_is_followed_and_runs_again_at_a_boot),
	};

	return cmocka_run_group_tests(tests, guest_open, guest_close);
}
