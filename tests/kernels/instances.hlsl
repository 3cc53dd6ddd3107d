// Overlapping rectangles with a hole, in a target of 32 by 16 pixels.
struct Vertex { float4 position : SV_Position; float2 uv : UV; nointerpolation uint instance : INSTANCE; };

Vertex place(uint corner : SV_VertexID, uint instance : SV_InstanceID)
{
    Vertex vertex;
    vertex.uv = float2(corner % 2, corner / 2);
    vertex.position = float4(vertex.uv * float2(1, -1) + float2(-0.75, 0.75) + instance * float2(0.1875, -0.125), (instance + 1) % 3 * 0.25, 1);
    vertex.instance = instance;
    return vertex;
}

float4 paint(Vertex vertex) : SV_Target
{
    if (uint(vertex.position.x) % 5 == vertex.instance + 2)
        discard;
    float sum = 0;
    for (uint turn = 0; turn < uint(vertex.position.y) % 3; turn++)
        sum += 0.25;
    return float4(vertex.uv.x, ddy_fine(vertex.uv.y), sum, 0.5);
}
