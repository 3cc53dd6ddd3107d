//! What only a draw has: the pixel of each lane, and the lanes that are helpers.

use trace_format::{
    Draw, Fragment, Group, ImageOp, Lane, LaneMask, MemoryId, Role, ShaderStage, SiteKind, Space,
    TILE, is_draw_set,
};
use wavedbg_progress::Progress;

use crate::recording::up_to;
use crate::{Debugger, Error, Plane, Recording, Step, Stop, WaveRef};

/// What the cursor's wave and triangle do at each pixel of the cursor's tile.
pub struct Coverage {
    tile: Group,
    /// Row by row.
    pixels: Vec<Covered>,
}

#[derive(Clone, Copy, Default)]
pub struct Covered {
    /// Whether the triangle is shaded here, in any wave.
    pub is_inside: bool,
    /// The lane of the cursor's wave.
    pub lane: Option<Lane>,
}

impl Coverage {
    /// None outside the tile.
    pub fn at(&self, [x, y]: [u32; 2]) -> Option<Covered> {
        let own = Fragment { x, y, triangle: 0 };
        (own.tile() == self.tile).then(|| self.pixels[own.thread() as usize])
    }
}

impl Recording {
    pub fn draw(&self) -> Option<&Draw> {
        self.trace.dispatch.draw.as_ref()
    }

    /// Whether it is of a fragment shader.
    pub fn has_pixels(&self) -> bool {
        self.trace.dispatch.stage() == ShaderStage::Fragment
    }

    /// `workgroup` or `tile`.
    pub fn group_noun(&self) -> &'static str {
        self.trace.dispatch.stage().group_noun()
    }

    /// Whether a memory is an output of a draw.
    pub fn is_target(&self, id: MemoryId) -> bool {
        let space = self.maps().memories.get(id).map(|memory| memory.space);
        matches!(space, Some(Space::Buffer { set, .. }) if is_draw_set(set))
    }
}

impl WaveRef<'_> {
    /// A lane's pixel and triangle.
    pub fn fragment(self, lane: Lane) -> Option<Fragment> {
        let thread = self.thread(lane).filter(|_| self.recording.has_pixels())?;
        Some(Fragment::of(self.group().group, thread))
    }

    /// `thread 5`, or `pixel 3,4`.
    pub fn thread_name(self, lane: Lane) -> String {
        let plain = || format!("thread {}", self.thread(lane).unwrap_or_default());
        self.fragment(lane).map_or_else(plain, |own| own.to_string())
    }

    /// Every lane of its group that has a thread.
    pub(crate) fn group_lanes(self) -> impl Iterator<Item = (Self, Lane)> {
        self.siblings().flat_map(|wave| wave.present().lanes().map(move |lane| (wave, lane)))
    }

    /// Where a thread of its group runs. A pixel may have helpers too, which come second.
    pub(crate) fn find_thread(self, thread: u32) -> Option<(Self, Lane)> {
        let own = self.group_lanes().filter(|(wave, lane)| wave.thread(*lane) == Some(thread));
        own.min_by_key(|(wave, lane)| wave.data().helpers.contains(*lane))
    }

    /// What its tile shades, without the helpers.
    fn fragments(self) -> impl Iterator<Item = Fragment> {
        let real = self.group_lanes().filter(|(wave, lane)| !wave.data().helpers.contains(*lane));
        real.filter_map(|(wave, lane)| wave.fragment(lane))
    }

    /// The triangles that are shaded at a pixel of its tile, rising.
    pub(crate) fn triangles_at(self, pixel: [u32; 2]) -> Vec<u32> {
        let own = self.fragments().filter(|own| [own.x, own.y] == pixel);
        let mut triangles: Vec<_> = own.map(|own| own.triangle).collect();
        triangles.sort_unstable();
        triangles.dedup();
        triangles
    }

    /// Whether its masks say where its helpers run. A device may leave them out of a ballot.
    pub(crate) fn shows_helpers(self) -> bool {
        let Some(first) = self.step(0).filter(|_| self.recording.is_from_device()) else {
            return true;
        };
        !(first.mask() & self.data().helpers).is_empty()
    }
}

impl Step<'_> {
    /// The lanes that began as helpers, and those that became one before it.
    pub fn helpers(self) -> LaneMask {
        if !self.wave.recording.has_pixels() {
            return LaneMask::EMPTY;
        }
        let demotions = up_to(&self.wave.index().demotions, self.index).iter();
        demotions.fold(self.wave.data().helpers, |lanes, step| lanes | self.wave.at(*step).mask())
    }

    /// The lanes whose values are not known: on a device, a helper cannot store them.
    pub(crate) fn blind(self) -> LaneMask {
        if self.wave.recording.is_from_device() { self.helpers() } else { LaneMask::EMPTY }
    }

    /// The step that made a lane a helper, unless it began as one.
    pub(crate) fn demotion(self, lane: Lane) -> Option<Self> {
        let demotions = up_to(&self.wave.index().demotions, self.index).iter();
        let first = demotions.map(|step| self.wave.at(*step)).find(|it| it.mask().contains(lane));
        first.filter(|_| !self.wave.data().helpers.contains(lane))
    }

    /// Whether it stores a pixel to a target.
    pub(crate) fn is_to_target(self) -> bool {
        let recording = self.wave.recording;
        recording.has_pixels()
            && self.site().kind == SiteKind::Image(ImageOp::Write)
            && self.column(Role::Memory).zip(self.mask().first()).is_some_and(|(column, lane)| {
                recording.is_target(MemoryId(column.bits[lane.index()] as u32))
            })
    }
}

impl Debugger {
    /// Goes to the lane that shades a pixel: for a triangle, or else for the last that is shaded
    /// there. A pixel that only a helper runs leads to that.
    pub fn select_pixel(
        &mut self,
        pixel: [u32; 2],
        triangle: Option<u32>,
        progress: &Progress,
    ) -> Result<Stop, Error> {
        let draw = self.recording.draw().filter(|_| self.recording.has_pixels());
        let ([x, y], size) = (pixel, draw.ok_or(Error::NoPixels)?.size);
        // A helper may lie one pixel outside.
        if x >= size[0].next_multiple_of(2) || y >= size[1].next_multiple_of(2) {
            return Err(Error::NoSuchPixel { pixel, size });
        }
        let (tile, missing) =
            (Fragment { x, y, triangle: 0 }.tile(), Error::NotShaded { pixel, triangle });
        match self.ensure_group(self.dispatch(), tile, progress) {
            Err(Error::EmptyTile(_)) => return Err(missing),
            other => other?,
        }
        let lanes = self.recording.wave(tile, 0).into_iter().flat_map(WaveRef::group_lanes);
        let found = lanes.filter_map(|(wave, lane)| {
            let own = wave.fragment(lane)?;
            let is_it = [own.x, own.y] == pixel && triangle.is_none_or(|it| it == own.triangle);
            is_it.then(|| (!wave.data().helpers.contains(lane), own.triangle, wave.number, lane.0))
        });
        let (.., wave, lane) = found.max().ok_or(missing)?;
        self.enter(tile, wave, Lane(lane))
    }

    /// The pixel of the selected lane.
    pub fn fragment(&self) -> Option<Fragment> {
        self.here()?.wave.fragment(self.place.lane)
    }

    /// Whether the draw's pixels go to a plane.
    pub fn is_drawn_to(&self, plane: &Plane) -> bool {
        let mut memories = self.recording.maps().memories.iter();
        self.recording.has_pixels()
            && plane.is_final()
            && memories
                .any(|(id, memory)| memory.name == plane.name && self.recording.is_target(id))
    }

    /// None outside a fragment shader.
    pub fn coverage(&self) -> Option<Coverage> {
        let (wave, own) = (self.here()?.wave, self.fragment()?);
        let mut pixels = vec![Covered::default(); (TILE * TILE) as usize];
        let at = |it: Fragment| Fragment { triangle: 0, ..it }.thread() as usize;
        for inside in wave.fragments().filter(|it| it.triangle == own.triangle) {
            pixels[at(inside)].is_inside = true;
        }
        for lane in wave.present().lanes() {
            let Some(it) = wave.fragment(lane) else { continue };
            if it.triangle == own.triangle || pixels[at(it)].lane.is_none() {
                pixels[at(it)].lane = Some(lane);
            }
        }
        Some(Coverage { tile: own.tile(), pixels })
    }
}
