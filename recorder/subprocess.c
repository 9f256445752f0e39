#include "recorder/subprocess.h"

#include <string.h>

#include "binary/symbols/symbolizer.h"
#include "collector/decoder/decoder.h"
#include "collector/stop/ptracer.h"
#include "compiler/check/build_file.h"
#include "recorder/signal_probe.h"

void subprocess_dispatch(int argc, char **argv)
{
    if (argc == 3 && strcmp(argv[1], WORKER_ARGUMENT) == 0)
        worker_main(strcmp(argv[2], DECODER_ROLE) == 0        ? decoder_serve
                    : strcmp(argv[2], BUILD_READER_ROLE) == 0 ? build_file_serve
                                                              : symbolizer_serve);
    if (argc == 2 && strcmp(argv[1], PTRACER_ARGUMENT) == 0)
        ptracer_main();
    if (argc == 2 && strcmp(argv[1], SIGNAL_PROBE_ARGUMENT) == 0)
        signal_probe_main();
}
