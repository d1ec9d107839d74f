/*
 * contents.h - what the writers put in a release's fixtures. Those that exist hold it for good.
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

#define ADMIN_KEY "e2b_0123456789abcdef0123456789abcdef01234567"
/* What the administrator gave, which lies beside what the appliance made of it. */
#define GIVEN_OWN_CA "given/own-ca.pem"
#define GIVEN_SITE_CA "given/site-ca.pem"
#define GIVEN_CERTIFICATE "given/host.pem"
#define GIVEN_KEY "given/host.key"
#define UNFIT_MACHINE "00000000-0000-4000-8000-000000000001"

#define INVITED_S 1893553445 /* when the cluster's tokens were made */
#define ROOT_IMAGE "1111111111111111111111111111111111111111111111111111111111111111"
#define ROOT_IMAGE_TEXT "in the root image\n"
