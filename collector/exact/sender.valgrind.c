#include "collector/exact/sender.h"

#include <pub_tool_basics.h>

#include <pub_tool_aspacemgr.h>
#include <pub_tool_libcbase.h>
#include <pub_tool_libcfile.h>
#include <pub_tool_libcprint.h>
#include <pub_tool_mallocfree.h>
#include <pub_tool_vki.h>
#include <pub_tool_vkiscnums.h>

#include "collector/exact/core.h"
#include "collector/exact/originals.h"

enum {
    SEQUENCED_PACKETS = 5, /* SOCK_SEQPACKET, which Valgrind's headers lack */
};

/* Valgrind runs one thread at a time. */
static Int connection = -1;
static ToolEvent events[EVENTS_PER_PACKET];
static UInt event_count;

static void disconnect(void)
{
    if (connection >= 0)
        VG_(close)(connection);
    connection = -1;
}

static void send_packet(void *bytes, SizeT size, Int fd)
{
    if (connection < 0)
        return;
    struct {
        struct vki_cmsghdr header;
        Int fd, padding;
    } control = {{sizeof control.header + sizeof fd, VKI_SOL_SOCKET, VKI_SCM_RIGHTS}, fd, 0};
    struct vki_iovec data = {bytes, size};
    struct vki_msghdr message = {
        .msg_iov = &data,
        .msg_iovlen = 1,
        .msg_control = &control,
        .msg_controllen = fd >= 0 ? sizeof control : 0,
    };
    SysRes result;
    do
        result = system_call(__NR_sendmsg, connection, (UWord)&message, VKI_MSG_NOSIGNAL);
    while (sr_isError(result) && sr_Err(result) == VKI_EINTR);
    if (sr_isError(result))
        disconnect();
}

void sender_flush(void)
{
    if (event_count)
        send_packet(events, event_count * sizeof *events, -1);
    event_count = 0;
}

void sender_add(uint64_t head, uint64_t value)
{
    if (event_count == EVENTS_PER_PACKET)
        sender_flush();
    events[event_count++] = (ToolEvent){head, value};
}

void sender_hide(uint64_t address)
{
    ToolEvent *last = event_count ? &events[event_count - 1] : NULL;
    if (last && event_kind(last) < TRANSFER_KINDS && last->value == address)
        last->value = 0;
    else
        sender_add(event_head(TRANSFER_JUMP, 0, 0), 0);
}

static void send_mapping(MappingPacket packet, Int fd)
{
    sender_flush();
    send_packet(&packet, sizeof packet, fd);
}

static void describe_original(const MappingPacket *mapping, const char *path)
{
    Int fd = open_mapped_file(mapping, path);
    send_mapping(*mapping, fd);
    if (fd >= 0)
        VG_(close)(fd);
}

static void describe_segment(const NSegment *segment)
{
    if (!segment || !segment->hasX)
        return;
    MappingPacket packet = {
        .head = event_head(EVENT_MAPPED, 0, 0),
        .start = segment->start,
        .end = segment->end + 1,
    };
    const HChar *path = NULL;
    if (segment->kind == SkFileC) {
        packet.offset = segment->offset;
        packet.device = segment->dev;
        packet.inode = segment->ino;
        path = VG_(am_get_filename)(segment);
    }
    Int fd = open_mapped_file(&packet, path);
    if (originals_note(&packet, path, fd))
        send_mapping(packet, fd);
    if (fd >= 0)
        VG_(close)(fd);
}

void sender_describe(uint64_t start, uint64_t size)
{
    for (Addr address = start; address < start + size;) {
        const NSegment *segment = VG_(am_find_nsegment)(address);
        describe_segment(segment);
        address = segment ? segment->end + 1 : address + VKI_PAGE_SIZE;
    }
}

static void describe_all(void)
{
    Addr *starts = NULL;
    Int count = -1;
    /* A negative count is the room that is needed, and allocating it may add a segment. */
    while (count < 0) {
        starts = VG_(realloc)("pathprof.segments", starts, -count * sizeof *starts);
        count = VG_(am_get_segment_starts)(SkFileC | SkAnonC | SkShmC, starts, -count);
    }
    for (Int i = 0; i < count; i++)
        describe_segment(VG_(am_find_nsegment)(starts[i]));
    VG_(free)(starts);
}

static Int open_connection(const char *folder)
{
    SysRes made = system_call(__NR_socket, VKI_AF_UNIX, SEQUENCED_PACKETS, 0);
    if (sr_isError(made))
        return -1;
    Int fd = VG_(safe_fd)(sr_Res(made));
    struct vki_sockaddr_un address = {.sun_family = VKI_AF_UNIX};
    VG_(snprintf)(address.sun_path, sizeof address.sun_path, "%s/" EXACT_SOCKET_FILE, folder);
    if (!sr_isError(system_call(__NR_connect, fd, (UWord)&address, sizeof address)))
        return fd;
    VG_(close)(fd);
    return -1;
}

void sender_connect(const char *folder)
{
    event_count = 0;
    Int fd = open_connection(folder);
    if (fd < 0) {
        sender_add(event_head(EVENT_UNTRACED, 0, 0), COUNTER_LOST_UNTRACEABLE);
        sender_flush();
    }
    disconnect();
    connection = fd;
    originals_each(describe_original);
    describe_all();
}

bool sender_is_connected(void)
{
    return connection >= 0;
}
