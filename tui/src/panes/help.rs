//! The help: the signs, the keys and the commands.

use wavedbg_debugger::help_lines;

use super::{Content, Draw, PaneRules, Viewport};
use crate::app::App;
use crate::keys::BINDINGS;
use crate::layout::ScreenPart;
use crate::shade::bar;
use crate::text::Line;
use crate::theme::{ACCENT, ACTIVE, BAD, CHANGED, HELPER, PLAIN, STRONG};

pub const PANE: PaneRules = PaneRules {
    is_offered: |_| false,
    ..PaneRules::new("Help", ScreenPart::Whole, Draw::Always(help))
};

fn help(app: &App, viewport: Viewport) -> Content {
    let entry = |name: &str, width: usize, meaning: &str| {
        Line::new(format!(" {name}"), ACCENT).pad_to(width).and(format!(" {meaning}"), PLAIN)
    };
    let mut keys = vec![
        Line::new("Reading the screen", STRONG),
        Line::new(" ■", ACTIVE)
            .and(" active  · off  × ended  (blank) no thread  ", PLAIN)
            .and("▌▚⣶", ACTIVE)
            .and(" several lanes in a cell", PLAIN),
        Line::new(" □", HELPER)
            .and(" a helper  ", PLAIN)
            .and("▣", ACTIVE)
            .and(" or underlined: some helpers in a cell", PLAIN),
        Line::new(" *x", CHANGED)
            .and(" just written  - not written  ", PLAIN)
            .and("undef", BAD)
            .and(" undefined  ? not recorded", PLAIN),
        Line::new(
            format!(" {}", [0.0, 0.5, 1.0].map(|it| bar(it, app.look)).iter().collect::<String>()),
            PLAIN.blue(),
        )
        .and(" low to high  ", PLAIN)
        .and("N I U", BAD)
        .and(" NaN, infinite, undefined  ~ differs in later digits", PLAIN),
        Line::new(" ┬", CHANGED)
            .and(" splits  x3 ran 3 times  ", PLAIN)
            .and("●", BAD)
            .and(" breakpoint  ", PLAIN)
            .and("✗", BAD)
            .and(" finding  ✎ note", PLAIN),
        Line::new("Keys", STRONG),
    ];
    keys.extend(BINDINGS.iter().map(|binding| entry(binding.label, 11, binding.meaning)));
    keys.extend(app.tabs().into_iter().filter_map(|pane| {
        let key = pane.rules().key.filter(|key| !key.is_ascii_digit())?;
        Some(entry(&key.to_string(), 11, &format!("select the {} pane", pane.name())))
    }));
    keys.push(entry("Mouse", 11, "click a lane, tab or row (again: Enter), or a line's number"));
    let mut commands = vec![Line::new("Commands, after : or -x", STRONG)];
    for (syntax, meaning) in help_lines() {
        match syntax.len() > 21 {
            true => commands.extend([entry(syntax, 0, ""), entry("", 22, meaning)]),
            false => commands.push(entry(syntax, 22, meaning)),
        }
    }
    if viewport.width >= 170 {
        commands.resize(keys.len(), Line::default());
        keys = keys
            .into_iter()
            .zip(commands)
            .map(|(key, command)| key.pad_to(82).then(command))
            .collect();
    } else {
        keys.extend(commands);
    }
    viewport.page(keys, 0, 0)
}
