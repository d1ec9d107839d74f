/*
 * contents.h - what write.c puts in a release's fixtures. Those that exist hold it for good.
 */
#pragma once

#define RECOVERY_KEY "000000-111111-222222-333333-444444-555555-666666-777777"
#define SECRET_VALUE "a secret of no worth"
#define ALLOWED_NAME "allowed.test"
#define CEILING_REVISION 7
#define AUDIT_RECORD "2030-01-02T03:04:05.006Z fixture.made - - - for the test "
#define LAYER_RAM_LEN (64 * MIB)
/* The lower layer has 'a' in these pages, and the upper one has 'b' in the second of them. */
#define LAYER_FIRST_PAGE 100UL
#define LAYER_PAGES 3UL
