//! Job files: options in TOML, for one dispatch or many. Each key is read by the parser of the
//! command line's option of that name, so the two cannot drift apart.

use std::error::Error;
use std::ops::Range;
use std::path::{Path, PathBuf};

use clap::{Arg, ArgAction, Args, Command, FromArgMatches};
use toml::Spanned;
use toml::de::{DeTable, DeValue};
use wavedbg_frontend::text::{excerpt, read_text, suggestion};
use wavedbg_frontend::{Assignment, FrontendError, Result};
use wavedbg_testfiles::has_side_effects;

use super::Settings;

const MAX_BYTES: u64 = 16 << 20;
const MAX_DISPATCHES: usize = 10_000;
/// The keys that are the plural of their option.
const TABLES: [&str; 3] = ["buffers", "images", "samplers"];
/// The keys that describe the device, which is the same for the whole job.
const ONLY_AT_TOP: [&str; 12] = [
    "wave-sizes",
    "switch",
    "rejoin",
    "order",
    "fill",
    "helpers",
    "threads",
    "backend",
    "device",
    "timeout",
    "trace-memory",
    "repeat",
];

pub struct JobFile {
    pub top: Keys,
    /// There is at least one.
    pub dispatches: Vec<Keys>,
}

/// The keys of one table, with paths that count from the working folder.
#[derive(Default, Args)]
pub struct Keys {
    #[arg(long = "shader", id = "shader_file")]
    pub shader: Option<PathBuf>,
    #[arg(long)]
    pub bind: Vec<Assignment>,
    #[command(flatten)]
    pub settings: Settings,
    /// Whether the table is a `[[draw]]`; none for the top level.
    #[arg(skip)]
    pub is_draw: Option<bool>,
}

/// Whether a file is meant as a job, even if it has mistakes, and is not some other TOML file.
pub fn is_job_file(path: &Path) -> bool {
    let is_job = |text: String| {
        let (table, _) = DeTable::parse_recoverable(&text);
        let value = |key: &str| table.get_ref().get(key).map(Spanned::get_ref);
        let has_tables = |value: &DeValue| {
            value.as_array().is_some_and(|all| all.iter().any(|it| it.get_ref().is_table()))
        };
        value("shader").is_some_and(DeValue::is_str)
            || ["dispatch", "draw"].into_iter().filter_map(value).any(has_tables)
    };
    wavedbg_files::ending(path) == "toml" && read_text(path, MAX_BYTES).is_ok_and(is_job)
}

impl JobFile {
    pub fn read(path: &Path) -> Result<Self> {
        let text = read_text(path, MAX_BYTES)?;
        let command =
            Keys::augment_args(Command::new("job").no_binary_name(true).disable_help_flag(true));
        let mut reader = Reader { path, text: &text, command };
        let mut top = DeTable::parse(&text)
            .map_err(|error| reader.wrong(error.span().unwrap_or_default(), error.message()))?
            .into_inner();
        let lists = ["dispatch", "draw"].map(|key| (key, top.remove(key)));
        let top = reader.keys(&top, true)?;
        let mut tables = Vec::new();
        for (key, all) in lists.iter().filter_map(|(key, all)| Some((*key, all.as_ref()?))) {
            let own = all.get_ref().as_array().filter(|tables| !tables.is_empty());
            tables.extend(
                own.map_or(std::slice::from_ref(all), |it| &it[..]).iter().map(|it| (key, it)),
            );
            if tables.len() > MAX_DISPATCHES {
                return Err(reader
                    .wrong(all.span(), format!("a job has at most {MAX_DISPATCHES} dispatches")));
            }
        }
        if tables.is_empty() {
            return Ok(Self { top, dispatches: vec![Keys::default()] });
        }
        tables.sort_by_key(|(_, table)| table.span().start);
        let keys = |(key, table): (&str, &Spanned<DeValue>)| match table.get_ref().as_table() {
            Some(table) => Ok(Keys { is_draw: Some(key == "draw"), ..reader.keys(table, false)? }),
            None => {
                Err(reader.wrong(table.span(), format!("begin each {key} with a line [[{key}]]")))
            }
        };
        Ok(Self { top, dispatches: tables.into_iter().map(keys).collect::<Result<_>>()? })
    }
}

impl JobFile {
    /// The shader and all the settings, if a trace gives the job its inputs. It is then one dispatch.
    pub fn with_inputs(
        &self,
        path: &Path,
        given: &Settings,
    ) -> Result<Option<(PathBuf, Settings)>> {
        let all = || [&self.top].into_iter().chain(&self.dispatches);
        let mut settings =
            all().fold(Settings::default(), |older, keys| older.under(&keys.settings)).under(given);
        if settings.shader.inputs.is_none() {
            return Ok(None);
        } else if !given.wave_sizes.is_empty() {
            settings.shader.wave_size = None;
        }
        let problem = match all().filter_map(|keys| keys.shader.clone()).next_back() {
            _ if self.dispatches.len() > 1 => "with `inputs`, a job has one dispatch",
            _ if all().any(|keys| !keys.bind.is_empty()) => {
                "with `inputs`, the trace says what is bound; leave out `bind`"
            }
            Some(shader) => return Ok(Some((shader, settings))),
            None => "it has no shader; add shader = \"FILE\"",
        };
        Err(FrontendError::input(path.display(), problem))
    }
}

struct Reader<'a> {
    path: &'a Path,
    text: &'a str,
    command: Command,
}

impl Reader<'_> {
    fn wrong(&self, span: Range<usize>, problem: impl ToString) -> FrontendError {
        let line = 1 + self.text.bytes().take(span.start).filter(|&byte| byte == b'\n').count();
        FrontendError::input(format!("{}:{line}", self.path.display()), problem)
    }

    fn keys(&mut self, table: &DeTable, is_top: bool) -> Result<Keys> {
        let mut keys = Keys::default();
        for (key, value) in table {
            let name = key.get_ref().replace('_', "-");
            let name = if TABLES.contains(&&*name) { &name[..name.len() - 1] } else { &name };
            let own = self.key(name, value.get_ref(), is_top);
            let own = own.map_err(|problem| self.wrong(key.span(), problem))?;
            keys.shader = own.shader.or(keys.shader);
            keys.bind.extend(own.bind);
            keys.settings = keys.settings.under(&own.settings);
        }
        let folder = self.path.parent().unwrap_or(Path::new(""));
        keys.shader = keys.shader.map(|shader| folder.join(shader));
        keys.settings.count_paths_from(folder);
        Ok(keys)
    }

    fn key(
        &mut self,
        name: &str,
        value: &DeValue,
        is_top: bool,
    ) -> std::result::Result<Keys, String> {
        let Some(option) = self.command.get_arguments().find(|option| key_of(option) == name)
        else {
            let known =
                self.command.get_arguments().map(key_of).chain(TABLES).chain(["dispatch", "draw"]);
            let advice = suggestion(
                name,
                &known
                    .filter(|key| !["buffer", "image", "samplers"].contains(key))
                    .collect::<Vec<_>>(),
            );
            return Err(format!("there is no key `{}`{advice}", excerpt(name)));
        };
        if !is_top && ONLY_AT_TOP.contains(&name) {
            return Err(format!("`{name}` holds for the whole job; move it above the first table"));
        }
        let flag = option.get_long().map_or_else(
            || format!("-{}", option.get_short().unwrap_or_default()),
            |long| format!("--{long}"),
        );
        let words = match (option.get_action(), value) {
            (ArgAction::SetTrue, DeValue::Boolean(is_on)) => {
                is_on.then_some(flag).into_iter().collect()
            }
            (ArgAction::SetTrue, _) => return Err(format!("`{name}` is true or false")),
            (action, _) => {
                let values = values(name, value, matches!(action, ArgAction::Append))?;
                values.iter().try_for_each(|value| refuse_program(name, value))?;
                values.iter().map(|value| format!("{flag}={value}")).collect::<Vec<_>>()
            }
        };
        let parsed =
            self.command.try_get_matches_from_mut(words).and_then(|it| Keys::from_arg_matches(&it));
        parsed.map_err(|error| {
            let choices = error
                .get(clap::error::ContextKind::ValidValue)
                .map(|all| format!("write one of {all}"));
            let why = error.source().map(ToString::to_string).or(choices);
            format!("`{name}`: {}", why.unwrap_or(error.kind().to_string()))
        })
    }
}

fn key_of(option: &Arg) -> &str {
    option.get_long().unwrap_or(option.get_id().as_str())
}

/// A job file may come from anyone, so it starts no program and makes a compiler write no file.
fn refuse_program(key: &str, value: &str) -> std::result::Result<(), String> {
    let writes = || {
        has_side_effects(value)
            || ["-F", "/F", "-M", "/M", "-P", "/P", "-o", "--dep", "@"]
                .iter()
                .any(|start| value.starts_with(start))
    };
    match key {
        "compiler" if !["slangc", "dxc", "glslang"].contains(&value) => {
            Err("`compiler` is slangc, dxc or glslang; a file may not name a program, so give a path with --compiler".to_owned())
        }
        "flag" if writes() => Err(format!(
            "the flag {} makes the compiler write a file or start a program; give it with -X", excerpt(value)
        )),
        _ => Ok(()),
    }
}

/// What would follow the option on a command line, once for each time that it is given.
fn values(
    key: &str,
    value: &DeValue,
    may_repeat: bool,
) -> std::result::Result<Vec<String>, String> {
    let is_number =
        |item: &Spanned<DeValue>| item.get_ref().is_integer() || item.get_ref().is_float();
    match value {
        DeValue::Table(table) if may_repeat => {
            let mut all = Vec::new();
            for (name, value) in table {
                let (name, value) = (name.get_ref(), value.get_ref());
                match value {
                    DeValue::Table(_) => all.extend(
                        values(key, value, true)?.iter().map(|inner| format!("{name}.{inner}")),
                    ),
                    DeValue::Array(items) if key == "bind" => {
                        for (index, item) in items.iter().enumerate() {
                            all.push(format!("{name}[{index}]={}", text(key, item.get_ref())?));
                        }
                    }
                    _ => all.push(format!("{name}={}", text(key, value)?)),
                }
            }
            Ok(all)
        }
        DeValue::Array(items)
            if may_repeat && (items.is_empty() || !items.iter().all(is_number)) =>
        {
            items.iter().map(|item| text(key, item.get_ref())).collect()
        }
        _ => Ok(vec![text(key, value)?]),
    }
}

/// A number keeps its digits, so that it is rounded only once, to the shader's type.
fn text(key: &str, value: &DeValue) -> std::result::Result<String, String> {
    match value {
        DeValue::String(text) => Ok(text.to_string()),
        DeValue::Integer(number) if number.radix() == 16 => Ok(format!("0x{}", number.as_str())),
        DeValue::Integer(number) => i128::from_str_radix(number.as_str(), number.radix())
            .map(|number| number.to_string())
            .map_err(|_| format!("`{key}` has a number that is too large")),
        DeValue::Float(number) => Ok(number.as_str().to_owned()),
        DeValue::Boolean(value) => Ok(value.to_string()),
        DeValue::Array(items) => {
            let texts = items.iter().map(|item| text(key, item.get_ref()));
            Ok(texts.collect::<std::result::Result<Vec<_>, _>>()?.join(","))
        }
        DeValue::Datetime(_) | DeValue::Table(_) => {
            Err(format!("`{key}` takes no {} here", value.type_str()))
        }
    }
}
