PROGRAMS += jail-warden
jail-warden_DIR := qa/security/warden
