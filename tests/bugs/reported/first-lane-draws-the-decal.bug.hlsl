// For each cell of a decal that a wave touches, one lane marks that cell as drawn.
RWStructuredBuffer<uint> drawn;

[earlydepthstencil]
void main(float4 position : SV_Position)
{
    uint cell = uint(position.x) / 4 + uint(position.y) / 4 * 4;
    for (uint each = 0; each < 16; each++)
        if (cell == each)
            if (WaveIsFirstLane())
                InterlockedOr(drawn[each], 1);
}
