//! One dispatch of a trace as a folder with a job file, to run with a source that is being edited.

use std::collections::BTreeSet;
use std::io::{BufWriter, Write};
use std::path::{Component, Path, PathBuf};

use trace_format::{Record, Trace, TraceError, TraceWriter, printable};
use wavedbg_files::WriteError;
use wavedbg_spirv::{EntryPoint, Module};

use crate::{RunError, Stored};

const JOB: &str = "job.toml";
const MODULE: &str = "shader.spv";
const INPUTS: &str = "inputs.wavetrace";
/// The most elements of a descriptor array that the job file lists.
const MAX_LISTED: usize = 8;

/// What was written.
pub struct Extracted {
    pub job: PathBuf,
    /// The name of the main source file, if the module has one.
    pub source: Option<String>,
}

/// The folder must be new or empty, since the user may have edited what an earlier call put there.
pub fn extract(stored: &Stored, folder: &Path) -> Result<Extracted, RunError> {
    let mut trace = wavedbg_spirv::upgraded(Trace::clone(&stored.trace));
    let dispatch = &mut trace.dispatch;
    if let Some(buffer) = dispatch.buffers.values().iter().find(|it| it.contents.is_none()) {
        let problem = "its contents were dropped from the trace";
        return Err(wavedbg_frontend::FrontendError::input(&buffer.name, problem).into());
    }
    dispatch.buffers.values_mut().iter_mut().for_each(|buffer| buffer.written_by = None);
    if !trace.is_as_captured() {
        (trace.annotations, trace.options.record) =
            (Default::default(), Record::Groups(Vec::new()));
    }
    let mut taken = BTreeSet::from([JOB, MODULE, INPUTS].map(PathBuf::from));
    let sources = trace.dispatch.sources.values().iter().filter(|file| !file.text.is_empty());
    let sources: Vec<_> =
        sources.map(|file| (inside(&file.name, &mut taken), &file.text)).collect();
    let names: Vec<_> = sources.iter().map(|(path, _)| path.display().to_string()).collect();
    let source = names.into_iter().find(|name| !name.ends_with(wavedbg_spirv::LISTING_ENDING));
    let job = job_text(&trace, stored.number, source.as_ref())?;
    wavedbg_files::write_folder(folder, |create| {
        let mut writer = TraceWriter::new(BufWriter::new(create(INPUTS.as_ref())?))?;
        writer.add(&trace)?;
        writer.finish(0)?;
        let module: Vec<u8> =
            trace.dispatch.module.iter().flat_map(|word| word.to_le_bytes()).collect();
        let texts = sources.iter().map(|(path, text)| (&**path, text.as_bytes()));
        let mut all = texts.chain([(MODULE.as_ref(), &*module), (JOB.as_ref(), job.as_bytes())]);
        Ok::<_, TraceError>(all.try_for_each(|(path, bytes)| create(path)?.write_all(bytes))?)
    })?
    .map_err(|error| match error {
        TraceError::Io(cause) => WriteError::System { path: folder.to_owned(), cause }.into(),
        error => RunError::from(error),
    })?;
    Ok(Extracted { job: folder.join(JOB), source })
}

/// A path below the folder that no other file has, for a name that may be anything.
fn inside(name: &str, taken: &mut BTreeSet<PathBuf>) -> PathBuf {
    let tame = |c: char| if c.is_alphanumeric() || "._- +".contains(c) { c } else { '_' };
    let parts = Path::new(name).components().filter_map(|part| match part {
        Component::Normal(part) if part != "..." => {
            Some(part.to_string_lossy().chars().take(100).map(tame).collect::<String>())
        }
        _ => None,
    });
    let wanted: PathBuf = parts.collect();
    let is_free = |path: &PathBuf| {
        path.file_name().is_some()
            && !taken.iter().any(|other| other.starts_with(path) || path.starts_with(other))
    };
    let last = wanted.file_name().unwrap_or("source".as_ref()).display().to_string();
    let others = (1..).map(|number| PathBuf::from(format!("{number}-{last}")));
    let path = [wanted].into_iter().chain(others).find(is_free).expect("some number is free");
    taken.insert(path.clone());
    path
}

fn job_text(trace: &Trace, number: u32, source: Option<&String>) -> Result<String, RunError> {
    let (dispatch, summary) = (&trace.dispatch, trace.summary());
    let comment = |text: &str| format!("# {}", printable(text).replace('\n', " "));
    let device = dispatch.capture.as_ref().map(|it| format!(", captured on {}", it.device));
    let example = source.map(|name| format!(", such as {name} here")).unwrap_or_default();
    let mut lines = vec![
        comment(&format!(
            "Dispatch {number} of a trace: {}{}.",
            summary.shader,
            device.unwrap_or_default()
        )),
        comment(&format!("To edit it, put the path of its source in the next line{example}.")),
        format!("shader = \"{MODULE}\""),
    ];
    let module = Module::parse(&dispatch.module)?;
    // A program may have told its compiler the version, and then its source does not say it.
    if let Some(version) = module.glsl_version().filter(|_| source.is_some()) {
        lines.push(format!("flag = [\"--glsl-version\", \"{version}\"]"));
    }
    if EntryPoint::all(&module).len() > 1 {
        lines.push(format!("entry = {}", serde_json::Value::from(&*dispatch.entry)));
    }
    lines.extend(dispatch.draw.is_none().then(|| format!("groups = {:?}", dispatch.groups)));
    lines.extend([
        format!("wave-size = {}", trace.options.wave_size),
        String::new(),
        comment("The constants and the resources, by set and binding, with the outputs to expect."),
        comment("Keys such as set, [buffers], [images] and save change or show them."),
        format!("inputs = \"{INPUTS}\""),
    ]);
    for binding in &dispatch.bindings {
        let views = dispatch.views(binding.set, binding.binding).zip(&binding.views);
        for (view, given) in views.filter(|(view, _)| view.len > 0).take(MAX_LISTED) {
            let (name, len) = (&dispatch.buffers[given.buffer].name, view.len);
            let start =
                if view.offset > 0 { format!(" from byte {}", view.offset) } else { String::new() };
            let slot = match trace_format::is_draw_set(binding.set) {
                true => "draw".to_owned(),
                false => format!("{}.{}", binding.set, binding.binding),
            };
            lines.push(comment(&format!("  {slot}  {name}, {len} bytes{start}")));
        }
    }
    Ok(lines.join("\n") + "\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_source_lands_inside_the_folder_under_a_name_of_its_own() {
        let mut taken = BTreeSet::from([PathBuf::from(JOB)]);
        let mut path = |name| inside(name, &mut taken).display().to_string();
        assert_eq!(path("../../lib/a.h"), "lib/a.h");
        assert_eq!(path("/lib/a.h"), "1-a.h");
        assert_eq!(path("job.toml"), "1-job.toml");
        assert_eq!(path("lib"), "1-lib");
        assert_eq!(path(""), "1-source");
    }
}
