// The largest of 32 numbers in each workgroup, which is taken to be one wave.
@group(0) @binding(0) var<storage, read_write> largest: array<u32>;

@compute @workgroup_size(32)
fn main(@builtin(local_invocation_index) thread: u32, @builtin(workgroup_id) group: vec3u) {
    let value = (thread * 7u + group.x) % 101u;
    let most = subgroupMax(value);
    if thread == 0u {
        largest[group.x] = most;
    }
}
