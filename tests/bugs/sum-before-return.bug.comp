#version 450
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_ballot : require
// Adds up the weights of the threads with each key.
layout(local_size_x = 32) in;
layout(binding = 0) buffer Totals { uint totals[]; };

void add(uint key, uint weight)
{
    while (true) {
        if (subgroupBroadcastFirst(key) == key) {
            uint sum = subgroupAdd(weight);
            if (subgroupElect())
                atomicAdd(totals[key], sum);
            return;
        }
    }
}

void main()
{
    add(gl_LocalInvocationIndex % 3, gl_LocalInvocationIndex);
}
