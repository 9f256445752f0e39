/* pathprof and pathprofd run themselves again, as a worker, a ptracer or a signal probe. */
#pragma once

/* If these are the arguments of such a process, does its work and exits. Otherwise it returns. */
void subprocess_dispatch(int argc, char **argv);
