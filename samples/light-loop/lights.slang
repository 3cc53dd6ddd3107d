// A scalarized light loop. Each cell of the screen has a rising list of the lights that reach it, and a
// wave may lie in several cells. Each turn takes the lowest light that any lane still needs, so the whole
// wave loads one light, and the lanes that have it on their list move on.
//
// Try `pixel 6,5`, `display next`, and `until wave-op`; then take out the test for helpers, and run `check`.

#ifndef CELL
#define CELL 4
#endif

struct Light { float4 place; float4 color; };

StructuredBuffer<Light> lights;
// The list of a cell is `lists[starts[cell]]` up to `lists[starts[cell + 1]]`.
StructuredBuffer<uint> starts;
StructuredBuffer<uint> lists;

float3 shade(Light light, float3 surface, float3 normal)
{
    float3 toward = light.place.xyz - surface;
    float distance = length(toward);
    float fade = saturate(1 - distance / light.place.w);
    return light.color.rgb * fade * saturate(dot(normal, toward) / distance);
}

[shader("fragment")]
float4 main(float4 position : SV_Position, float3 surface : SURFACE) : SV_Target
{
    // Helpers are there for these derivatives.
    float3 normal = normalize(cross(ddx(surface), ddy(surface)));
    uint2 cell = uint2(position.xy) / CELL % 4;
    uint at = starts[cell.y * 4 + cell.x];
    uint end = starts[cell.y * 4 + cell.x + 1];
    // A device may leave helpers out of WaveActiveMin, and then their light never comes up.
    if (IsHelperLane())
        end = at;
    float3 sum = 0.05;
    while (at < end)
    {
        uint own = lists[at];
        uint next = WaveActiveMin(own);
        Light light = lights[next];
        if (own == next)
        {
            sum += shade(light, surface, normal);
            at++;
        }
    }
    return float4(sum, 1);
}
