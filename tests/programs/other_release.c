/* Preloaded. Makes uname() give $OTHER_RELEASE as the kernel's release. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

int uname(struct utsname *name)
{
    int result = (int)syscall(SYS_uname, name);
    const char *release = getenv("OTHER_RELEASE");
    if (release)
        (void)snprintf(name->release, sizeof name->release, "%s", release);
    return result;
}
