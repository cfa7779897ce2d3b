# SPDX-License-Identifier: GPL-2.0-or-later
"""Programs that were written for release 0.1.0 still work. tests/host/released.py has the rest."""

from harness.cases import engines, equal, guest
from harness.readers import report


@engines("""
    only_on x86_64 "that release had no other CPU"
    cat >annotated.c <<'END'
    #include <memtrace/annotate.h>
    static char arena[4096];
    int main(void)
    {
        MEMTRACE_ALLOC("Scratch", arena, 8, 8);
        MEMTRACE_RESET(arena, sizeof(arena));
        MEMTRACE_ALLOC("Node", arena, 100, 24);
        MEMTRACE_RELEASE("Node", arena, 10, 24);
        MEMTRACE_COUNT("hits", 7);
    }
    END
    cc -O2 -I "$PROJECT/tests/traces/0.1.0" -o built annotated.c
    cc -O2 -I "$PROJECT/include" -o rebuilt annotated.c
    for name in built rebuilt; do record_to $name.fxt -- ./$name; done
""")
def an_annotated_program(run):
    for trace in "built.fxt", "rebuilt.fxt":
        found = report(run, trace)
        equal([each for each in found["types"] if each["items"]],
              [{"name": "Node", "item_size": 24, "items": 90, "bytes": 90 * 24}], trace)
        equal(found["counters"], {"hits": 7}, trace)


@guest("""
    only_on x86_64 "that release had no other CPU"
    limited_cgroup released 100M
    /usr/bin/python3 - "$cgroup" >seen <<'END'
    import fcntl, mmap, os, struct, subprocess, sys
    VERSION, SETUP, START, STOP, CGROUP = 0x8008b900, 0xc038b901, 0xb903, 0xb904, 0x4100b90c
    RING_BYTES, RING_DATA, INSIDE, OUTSIDE = 1 << 20, 4096, 1234 * 4096, 4321 * 4096
    def map_bytes(size, first):
        subprocess.run(["sh", "-c", f"{first}; exec /usr/bin/python3 -c 'import mmap; mmap.mmap(-1, {size})'"],
                       check=True)
    device = os.open("/dev/memtrace", os.O_RDWR)
    newest, oldest = struct.unpack("II", fcntl.ioctl(device, VERSION, bytes(8)))
    setup = struct.Struct("II5QII")
    *_, offset, stride, nr_rings, _ = setup.unpack(fcntl.ioctl(device, SETUP, setup.pack(0, RING_BYTES, *[0] * 7)))
    rings = [mmap.mmap(device, stride, prot=mmap.PROT_READ, offset=offset + i * stride) for i in range(nr_rings)]
    fcntl.ioctl(device, CGROUP, struct.pack("256s", os.fsencode("/" + os.path.basename(sys.argv[1]))))
    fcntl.ioctl(device, START)
    map_bytes(INSIDE, f"echo 0 >{sys.argv[1]}/cgroup.procs")
    map_bytes(OUTSIDE, "true")
    fcntl.ioctl(device, STOP)
    written = b"".join(ring[RING_DATA:RING_DATA + struct.unpack_from("Q", ring)[0]] for ring in rings)
    print(oldest, *(struct.pack("Q", size) in written for size in (INSIDE, OUTSIDE)))
    END
    rmdir "$cgroup"
""")
def a_client_of_the_device_follows_a_cgroup(run):
    equal(run.text("seen").split(), ["1", "True", "False"], "the oldest version, and whether each mapping was seen")
