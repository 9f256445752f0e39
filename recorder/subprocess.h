/* pathprof and pathprofd run themselves again, as a worker or as the stop source's ptracer. */
#pragma once

/* If these are the arguments of such a process, does its work and exits. Otherwise it returns. */
void subprocess_dispatch(int argc, char **argv);
