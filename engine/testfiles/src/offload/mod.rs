//! Test files of the LLVM offload suite's kind: a shader and a pipeline as sections, and RUN lines.

mod conditions;
mod draws;
mod dump;
mod images;
mod pipeline;
mod rules;
mod schema;

use std::path::{Component, Path};

use trace_format::{Language, ShaderStage, SourceFile};
use wavedbg_frontend::Format;
use wavedbg_frontend::pattern;
use wavedbg_frontend::{FrontendError, Result};

pub use conditions::Conditions;
pub use pipeline::Pipeline;

/// The most sections of one file.
const MAX_SECTIONS: usize = 64;

/// What the sections and the RUN lines of a file say.
#[derive(Debug)]
pub struct Script {
    /// Each padded with blank lines to its place in the file; the shader is the first.
    pub sections: Vec<SourceFile>,
    pub language: Language,
    pub pipeline: Option<String>,
    pub entry: Option<String>,
    /// Those of dxc.
    pub flags: Vec<String>,
    /// The prefixes of FileCheck, if the output is piped into it.
    pub check_prefixes: Vec<String>,
    /// The vertex shader, where the first section is the pixel shader of a draw.
    pub vertex: Option<VertexSection>,
}

#[derive(Debug)]
pub struct VertexSection {
    pub section: SourceFile,
    pub entry: Option<String>,
    pub flags: Vec<String>,
}

impl Script {
    /// `file` names the text in errors.
    pub fn parse(text: &str, file: &str) -> Result<Self> {
        let mut sections = split(text, file)?;
        let commands = commands(text);
        let running = |program: &'static str| {
            commands.iter().filter(move |words| words.iter().any(|word| word.starts_with(program)))
        };
        let unsupported = |what| Err(FrontendError::unsupported(file, what));
        let mut compiles = Vec::new();
        for words in running("%dxc_target") {
            let stage = match value_of(words, "-T").and_then(|profile| profile.split('_').next()) {
                Some("cs") | None => ShaderStage::Compute,
                Some("vs") => ShaderStage::Vertex,
                Some("ps") => ShaderStage::Fragment,
                Some("lib") => return unsupported("ray tracing and library shaders"),
                Some(_) => return unsupported("stages other than compute, vertex and pixel"),
            };
            compiles.push((stage, words));
        }
        let vertex = compiles.iter().position(|(stage, _)| *stage == ShaderStage::Vertex);
        let vertex = vertex.map(|at| compiles.remove(at).1);
        if commands.iter().flatten().any(|word| word == "imgdiff") {
            return unsupported("comparisons of images");
        }
        if running("%offloader").chain(running("%dxc_target")).any(|words| words[0] == "not") {
            return unsupported("tests that expect a tool to fail");
        }
        if !commands.is_empty() && (running("%offloader").count(), compiles.len()) != (1, 1)
            || compiles
                .iter()
                .any(|(stage, _)| (*stage == ShaderStage::Fragment) != vertex.is_some())
        {
            return unsupported("RUN lines other than one %dxc_target a stage and one %offloader");
        }
        let (compile, run) = (compiles.pop().map(|(_, words)| words), running("%offloader").next());
        let position = |words: Option<&Vec<String>>, fits: fn(&str) -> bool| {
            sections.iter().position(|section| match words {
                Some(words) => words.contains(&format!("%t/{}", section.name)),
                None => fits(&section.name),
            })
        };
        let pipeline = position(run, |name| name.ends_with(".yaml"));
        let shader = position(compile, |name| {
            matches!(Format::of(Path::new(name)), Some(Format::Shader(_)))
        });
        let missing =
            |what| FrontendError::input(file, format!("it has no section for its {what}"));
        let shader = shader.ok_or_else(|| missing("shader, such as `#--- source.hlsl`"))?;
        if run.is_some() && pipeline.is_none() {
            return Err(missing("pipeline, such as `#--- pipeline.yaml`"));
        }
        let pipeline = pipeline.map(|index| sections[index].text.clone());
        let vertex = vertex.map(|words| {
            let at = position(Some(words), |_| false).ok_or_else(|| missing("vertex shader"))?;
            let (entry, flags) =
                (value_of(words, "-E").map(str::to_owned), compiler_flags(&words[1..]));
            Ok::<_, FrontendError>(VertexSection { section: sections[at].clone(), entry, flags })
        });
        let vertex = vertex.transpose()?;
        sections.swap(0, shader);
        let language = match Format::of(Path::new(&sections[0].name)) {
            Some(Format::Shader(language)) if language != Language::SpirV => language,
            _ => Language::Hlsl,
        };
        let compile = compile.map_or(&[][..], |words| &words[1..]);
        Ok(Self {
            sections,
            language,
            pipeline,
            vertex,
            entry: value_of(compile, "-E").map(str::to_owned),
            flags: compiler_flags(compile),
            check_prefixes: run.map_or(Vec::new(), |words| check_prefixes(words)),
        })
    }
}

fn split(text: &str, file: &str) -> Result<Vec<SourceFile>> {
    let mut sections = Vec::<SourceFile>::new();
    for (number, line) in (1..).zip(text.lines()) {
        let Some(name) = line.strip_prefix("#--- ").or(line.strip_prefix("//--- ")).map(str::trim)
        else {
            if let Some(section) = sections.last_mut() {
                // With no closing marker, the directives land in the last section.
                let is_directive =
                    pattern!(r"^#[ \t]*(RUN|REQUIRES|UNSUPPORTED|XFAIL):").is_match(line);
                section.text.extend([if is_directive { "" } else { line }, "\n"]);
            }
            continue;
        };
        let stays_inside =
            Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
        if !stays_inside || name.is_empty() || sections.len() == MAX_SECTIONS {
            let problem =
                format!("a file has at most {MAX_SECTIONS} sections, each with a plain name");
            return Err(FrontendError::input(format!("{file}:{number}"), problem));
        }
        sections.push(SourceFile { name: name.to_owned(), text: "\n".repeat(number) });
    }
    Ok(sections)
}

/// What follows `KEYWORD:` on each line that has it.
fn directives<'t>(text: &'t str, keyword: &'static str) -> impl Iterator<Item = &'t str> {
    text.lines().filter_map(move |line| {
        let (before, rest) = line.split_once(keyword)?;
        let opens_comment = before.trim_end().is_empty() || before.trim_end().ends_with(['#', '/']);
        rest.strip_prefix(':').filter(|_| opens_comment).map(str::trim)
    })
}

/// The words of each RUN line. Nothing here is ever executed.
fn commands(text: &str) -> Vec<Vec<String>> {
    let joined: Vec<&str> = directives(text, "RUN").collect();
    let joined = joined.join("\n").replace("\\\n", " ");
    let choice = pattern!(r"%if ([^%\n]+)%\{(.*?)%\}(?:[ \t]*%else[ \t]*%\{(.*?)%\})?");
    let chosen = choice.replace_all(&joined, |found: &regex::Captures<'_>| {
        let branch = if conditions::holds_here(&found[1]) { 2 } else { 3 };
        found.get(branch).map_or("", |text| text.as_str()).to_owned()
    });
    let words = |line: &str| line.split_whitespace().map(str::to_owned).collect::<Vec<_>>();
    chosen.lines().map(words).filter(|words| !words.is_empty()).collect()
}

fn value_of<'w>(words: &'w [String], flag: &str) -> Option<&'w str> {
    let at = words.iter().position(|word| word.starts_with(flag))?;
    if words[at] == flag {
        words.get(at + 1).map(String::as_str)
    } else {
        words[at].strip_prefix(flag)
    }
}

/// The flags that change the program. Those that name files are left out: a test writes none.
fn compiler_flags(words: &[String]) -> Vec<String> {
    let mut flags = Vec::new();
    let mut rest = words.iter();
    while let Some(word) = rest.next() {
        match word.as_str() {
            "-T" | "-HV" => flags.extend([word].into_iter().chain(rest.next()).cloned()),
            "-D" => flags.extend(rest.next().map(|define| format!("-D{define}"))),
            _ if ["-D", "-fvk-use-", "-fspv-", "-enable-", "-Gis", "-Zp"]
                .iter()
                .any(|start| word.starts_with(start)) =>
            {
                flags.push(word.clone());
            }
            _ => {}
        }
    }
    flags
}

fn check_prefixes(run: &[String]) -> Vec<String> {
    let Some(at) = run.iter().position(|word| word == "FileCheck") else { return Vec::new() };
    let mut words = run[at..].iter().flat_map(|word| word.split('='));
    let mut prefixes = Vec::new();
    while words.any(|word| word.trim_start_matches('-').starts_with("check-prefix")) {
        prefixes
            .extend(words.next().into_iter().flat_map(|list| list.split(',')).map(str::to_owned));
    }
    if prefixes.is_empty() { vec!["CHECK".to_owned()] } else { prefixes }
}
