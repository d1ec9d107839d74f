/*
 * processor.h - a stand-in for KVM, whose processor has VMX and SVM. The run fails if a guest is
 * given either, or an MSR that is hidden from it.
 */
#pragma once

/* That call from now fails, counting from 1. With 0, none does. */
void processor_refuse(unsigned nth);
