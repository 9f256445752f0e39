#include "base/figure.h"

#include <glib.h>
#include <inttypes.h>

#include "base/clock.h"

static Figure G_GNUC_PRINTF(1, 2) figure_of(const char *format, ...)
{
    Figure figure;
    va_list arguments;
    va_start(arguments, format);
    g_vsnprintf(figure.text, sizeof figure.text, format, arguments);
    va_end(arguments);
    return figure;
}

Figure figure_count(uint64_t count)
{
    if (count < 1000)
        return figure_of("%" PRIu64, count);
    return figure_of("%s,%03" PRIu64, figure_count(count / 1000).text, count % 1000);
}

Figure figure_counted(uint64_t count, const char *noun)
{
    return figure_of("%s %s%s", figure_count(count).text, noun, plural(count));
}

Figure figure_percent(double part, double whole)
{
    double percent = whole > 0 ? 100 * part / whole : 0;
    if (percent <= 0)
        return figure_of("0%%");
    if (percent < 0.005)
        return figure_of("<0.01%%");
    return figure_of("%.*f%%", percent < 0.995 ? 2 : 1, percent);
}

Figure figure_share(double share)
{
    return figure_percent(share > 1 ? 1 : share, 1);
}

Figure figure_duration(uint64_t ns)
{
    uint64_t minutes = ns / NS_PER_SECOND / 60;
    if (ns < NS_PER_SECOND)
        return figure_of("%.*f ms", ns < 10 * NS_PER_MS ? 1 : 0, (double)ns / NS_PER_MS);
    if (minutes < 10)
        return figure_of("%.1f s", (double)ns / NS_PER_SECOND);
    if (minutes < 60)
        return figure_of("%" PRIu64 " min", minutes);
    return figure_of("%" PRIu64 " h %" PRIu64 " min", minutes / 60, minutes % 60);
}
