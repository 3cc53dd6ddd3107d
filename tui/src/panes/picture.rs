//! An image or a matrix, with a cursor that reads one texel.

use wavedbg_debugger::{Command, Pixel, Plane, pixel_text};

use super::{Content, Draw, PaneRules, Viewport};
use crate::app::App;
use crate::canvas::{self, Palette};
use crate::input::Action;
use crate::layout::ScreenPart;
use crate::overlay::Overlay;
use crate::text::{Line, wrap};
use crate::theme::{BAD, FAINT, PLAIN};

pub const PANE: PaneRules = PaneRules {
    key: Some('v'),
    arrows: Some(arrows),
    ..PaneRules::new("Picture", ScreenPart::History, Draw::Always(picture))
};

/// The most dots on a side of one texel.
const LARGEST: u32 = 8;

/// Where the user is looking.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Gaze {
    /// The name and the level of the plane, which may come and go as the cursor moves.
    plane: (String, String),
    at: [u32; 2],
    /// How often the size that fits has been doubled, once the user has chosen.
    zoom: Option<u32>,
}

impl Gaze {
    pub fn at(plane: &Plane, at: [u32; 2]) -> Self {
        Self { plane: (plane.name.clone(), plane.level.clone()), at, zoom: None }
    }
}

impl App {
    /// All the planes, the index of the one in view, and the texel there.
    fn in_view(&self) -> Option<(Vec<Plane>, usize, [u32; 2])> {
        let planes = self.debugger.planes();
        let named = planes.iter().position(|it| Gaze::at(it, [0, 0]).plane == self.gaze.plane);
        let wrong = || {
            let mut all = planes.iter().enumerate();
            all.find_map(|(index, it)| Some((index, self.debugger.next_wrong_pixel(it, [0, 0])?)))
        };
        let (index, at) =
            named.map(|index| (index, self.gaze.at)).or_else(wrong).unwrap_or_default();
        let size = planes.get(index)?.size;
        Some((planes, index, [0, 1].map(|axis| at[axis].min(size[axis] - 1))))
    }

    /// Looks at the selected lane's pixel, once that is another. It leaves alone what is no target.
    pub(crate) fn follow_pixel(&mut self) {
        let now = self.debugger.fragment().map(|own| [own.x, own.y]);
        let Some(at) = now.filter(|_| std::mem::replace(&mut self.pixel, now) != now) else {
            return;
        };
        let planes = self.debugger.planes();
        let named = planes.iter().find(|it| Gaze::at(it, at).plane == self.gaze.plane);
        let is_target = |plane: &&Plane| self.debugger.is_drawn_to(plane);
        if let Some(plane) = named.or(planes.iter().find(is_target)).filter(is_target) {
            self.gaze = Gaze { zoom: self.gaze.zoom, ..Gaze::at(plane, at) };
        }
    }

    pub(crate) fn next_picture(&mut self) {
        if let Some((planes, index, at)) = self.in_view() {
            self.gaze = Gaze::at(&planes[(index + 1) % planes.len()], at);
        }
    }

    pub(crate) fn look_at(&mut self, plane: usize, at: [u32; 2]) {
        if let Some(plane) = self.debugger.planes().get(plane) {
            self.gaze = Gaze { zoom: self.gaze.zoom, ..Gaze::at(plane, at) };
        }
    }

    pub(crate) fn zoom_picture(&mut self, by: i32) {
        if let Some((planes, index, at)) = self.in_view() {
            let (plane, old) = (&planes[index], zoom(self, &planes[index]));
            let new = old.saturating_add_signed(by);
            let is_new = scale(self, plane, new) != scale(self, plane, old);
            self.gaze = Gaze { zoom: Some(if is_new { new } else { old }), ..Gaze::at(plane, at) };
        }
    }

    /// Selects the next wrong texel, and says whether there is one.
    pub(crate) fn next_wrong_texel(&mut self) -> bool {
        let Some((planes, index, [x, y])) = self.in_view() else { return false };
        let others =
            planes.iter().cycle().skip(index + 1).take(planes.len()).map(|it| (it, [0, 0]));
        let mut starts = [(&planes[index], [x + 1, y])].into_iter().chain(others);
        let found = starts.find_map(|(plane, from)| {
            Some(Gaze::at(plane, self.debugger.next_wrong_pixel(plane, from)?))
        });
        found.map(|gaze| self.gaze = Gaze { zoom: self.gaze.zoom, ..gaze }).is_some()
    }
}

/// In the room that the pane last had: the texels that a dot stands for, and the dots that a texel takes.
fn scale(app: &App, plane: &Plane, zoom: u32) -> [u32; 2] {
    let [width, height] = app.picture_room.get();
    let room = [width.max(1), height.max(1)];
    let mut texels = plane.size[0].div_ceil(room[0]).max(plane.size[1].div_ceil(room[1]));
    let mut dots = (room[0] / plane.size[0]).min(room[1] / plane.size[1]).clamp(1, LARGEST);
    for _ in 0..zoom {
        (texels, dots) = if texels > 1 { (texels / 2, 1) } else { (1, (dots * 2).min(LARGEST)) };
    }
    [texels, dots]
}

/// At first a picture is whole, and a target is near enough to tell its quads apart.
fn zoom(app: &App, plane: &Plane) -> u32 {
    let is_near = |zoom: &u32| !app.debugger.is_drawn_to(plane) || scale(app, plane, *zoom)[1] > 1;
    app.gaze.zoom.or_else(|| (0..32).find(is_near)).unwrap_or(0)
}

fn arrows(app: &App, by: [i32; 2]) -> Option<Action> {
    let (planes, index, at) = app.in_view()?;
    let stride = scale(app, &planes[index], zoom(app, &planes[index]))[0] as i32;
    let at = [0, 1].map(|axis| at[axis].saturating_add_signed(by[axis] * stride));
    // Within the tile, the selected lane goes along.
    let coverage = app.debugger.coverage().filter(|_| app.debugger.is_drawn_to(&planes[index]));
    let covered = coverage.and_then(|it| it.at(at)).unwrap_or_default();
    if covered.is_inside {
        return Some(Action::Pixel(index, at, app.debugger.fragment().map(|own| own.triangle)));
    } else if let Some(lane) = covered.lane.filter(|lane| *lane != app.debugger.place().lane) {
        return Some(Action::Lane(lane));
    }
    Some(Action::Gaze(Gaze { zoom: app.gaze.zoom, ..Gaze::at(&planes[index], at) }))
}

fn picture(app: &App, viewport: Viewport) -> Content {
    let Some((planes, index, at)) = app.in_view() else {
        return viewport.empty("There is no image, matrix or two-dimensional array here.");
    };
    let (debugger, plane) = (&app.debugger, &planes[index]);
    let text = |cells: &[_]| pixel_text(cells, plane.scalar, app.radix);
    let value = debugger.pixels(plane, &[at]).pop().map(|pixel| text(&pixel[..plane.channels]));
    let mut footer = wrap(
        &format!("◆ {} = {}", plane.path(at), value.unwrap_or_default()),
        viewport.width,
        PLAIN,
    );
    let expected =
        debugger.expected_pixel(plane, at).map(|cells| format!("✗ expected {}", text(&cells)));
    footer.extend(expected.iter().flat_map(|text| wrap(text, viewport.width, BAD)));
    // The room does not depend on the cursor, so that the picture stays as it is.
    let room = canvas::capacity(app.look, viewport.width, viewport.height.saturating_sub(3));
    app.picture_room.set(room);
    let [texels, dots] = scale(app, plane, zoom(app, plane));
    let is_target = debugger.is_drawn_to(plane);
    let overlay = Overlay::new(debugger, dots).filter(|_| is_target && texels == 1);
    let blocks = plane.size.map(|side| side.div_ceil(texels));
    let shown = [0, 1].map(|axis| blocks[axis].min((room[axis] / dots).max(1)));
    let corner = [0, 1].map(|axis| {
        (at[axis] / texels).saturating_sub(shown[axis] / 2).min(blocks[axis] - shown[axis])
    });
    let place = |x: u32, y: u32| [(corner[0] + x) * texels, (corner[1] + y) * texels];
    let places: Vec<_> =
        (0..shown[1]).flat_map(|y| (0..shown[0]).map(move |x| place(x, y))).collect();
    let pixels: Vec<Pixel> = debugger.pixels(plane, &places);
    let palette = Palette::new(pixels.iter(), plane.scalar, plane.channels, app.look);
    let has_wrong = debugger.next_wrong_pixel(plane, [0, 0]).is_some();
    let dot = |(pixel, &[x, y]): (&Pixel, &[u32; 2])| {
        let [right, bottom] = [0, 1].map(|axis| ([x, y][axis] + texels).min(plane.size[axis]));
        let is_wrong = has_wrong
            && (y..bottom).any(|row| debugger.wrong_in_row(plane, x..right, row).is_some());
        (palette.dot(pixel), is_wrong)
    };
    let all: Vec<_> = pixels.iter().zip(&places).map(dot).collect();
    let rows =
        canvas::draw(app.look, [0, 1].map(|axis| (shown[axis] * dots).min(room[axis])), |x, y| {
            let own = ((y / dots) * shown[0] + x / dots) as usize;
            let (dot, is_wrong) =
                all.get(own).copied().unwrap_or((canvas::Dot::mark('?', FAINT), false));
            let within = [x, y].map(|it| it % dots);
            let dot = overlay.as_ref().map_or(dot, |it| it.over(dot, places[own], within));
            let dot = match within == [dots / 2; 2] {
                true if places[own] == at.map(|it| it / texels * texels) => dot.selected(),
                true if is_wrong => dot.wrong(),
                _ => dot,
            };
            (
                dot,
                if is_target {
                    Action::Pixel(index, places[own], None)
                } else {
                    Action::Texel(index, places[own])
                },
            )
        });
    let facts = [
        Some(format!("{}×{}", plane.size[0], plane.size[1])),
        (!plane.level.is_empty()).then(|| plane.level.clone()),
        (texels > 1).then(|| format!("1:{texels}")),
        palette.span.map(|span| span.text()),
        plane.is_final().then(|| "in the end".to_owned()),
        overlay.as_ref().map(|_| "bright: this wave · yellow: the triangle's edge".to_owned()),
    ];
    Content {
        title: Some(Line::new(&plane.name, PLAIN)),
        hint: match is_target {
            true => "Enter its lane · ( ) zoom · e wrong · m next",
            false => "Enter its store · ( ) zoom · e wrong · m next",
        },
        header: vec![Line::new(facts.into_iter().flatten().collect::<Vec<_>>().join(" · "), FAINT)],
        rows,
        footer,
        action: match is_target {
            true => Some(Action::Pixel(index, at, None)),
            false => {
                debugger.pixel_subject(plane, at).ok().map(|it| Action::Run(Command::Origin(it)))
            }
        },
        ..Content::default()
    }
}
