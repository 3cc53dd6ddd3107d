//! `//TEST(categories):COMMAND(options):arguments`, and the choice of the one line that is run.

use wavedbg_frontend::pattern;
use wavedbg_frontend::{FrontendError, Result};

const OTHER_APIS: [&str; 12] = [
    "-cpu", "-llvm", "-cuda", "-dx11", "-d3d11", "-dx12", "-d3d12", "-mtl", "-metal", "-wgpu",
    "-wgsl", "-gl",
];

#[derive(Clone, Debug)]
pub struct Directive {
    pub line: usize,
    /// Its position among the file's tests, which may pick an expected file.
    pub index: usize,
    pub enabled: bool,
    pub command: String,
    options: String,
    pub arguments: Vec<String>,
}

impl Directive {
    pub fn all(text: &str) -> Vec<Self> {
        let shape = pattern!(
            r"^[ \t]*//+[ \t]*(DISABLE_|DISABLED_)?(DIAGNOSTIC_)?TEST(_DISABLED)?(?:\([^)]*\))?[ \t]*:[ \t]*([A-Z_]+)(?:\(([^)]*)\))?:?(.*)"
        );
        let mut index = 0;
        let mut directives = Vec::new();
        for (line, text) in (1..).zip(text.lines()).filter(|(_, text)| text.contains("TEST")) {
            let Some(found) = shape.captures(text) else { continue };
            let part = |group| found.get(group).map_or("", |part| part.as_str());
            directives.push(Self {
                line,
                index,
                enabled: part(1).is_empty() && part(3).is_empty(),
                command: [part(2), part(4)].concat(),
                options: part(5).to_owned(),
                arguments: part(6)
                    .split_whitespace()
                    .map(|word| word.trim_matches('"').to_owned())
                    .collect(),
            });
            index += usize::from(part(1) != "DISABLED_" && part(3).is_empty());
        }
        directives
    }

    /// The value of `name=value` among the command's options.
    pub fn option(&self, name: &str) -> Option<&str> {
        let pairs = self.options.split(',').filter_map(|option| option.split_once('='));
        pairs
            .map(|(key, value)| (key.trim(), value.trim()))
            .find(|(key, _)| *key == name)
            .map(|(_, value)| value)
    }

    fn has(&self, switches: &[&str]) -> bool {
        self.arguments.iter().any(|word| switches.contains(&word.as_str()))
    }

    /// 0 for Vulkan, 1 for no API, 2 for another.
    fn api_rank(&self) -> u8 {
        if self.has(&["-vk", "-vulkan"]) { 0 } else { 1 + u8::from(self.has(&OTHER_APIS)) }
    }
}

/// What the chosen `COMPARE_COMPUTE` line asks for.
#[derive(Debug)]
pub struct ComputeTest {
    pub directive: Directive,
    /// Those of slangc.
    pub flags: Vec<String>,
    pub groups: Option<[u32; 3]>,
    pub typed_output: bool,
}

impl ComputeTest {
    /// The line that suits a Vulkan device best, an enabled one before any other.
    pub fn choose(directives: &[Directive]) -> Option<&Directive> {
        let compute = directives
            .iter()
            .filter(|line| matches!(&*line.command, "COMPARE_COMPUTE" | "COMPARE_COMPUTE_EX"));
        compute.min_by_key(|line| {
            (!line.enabled, line.api_rank(), line.has(&["-emit-spirv-via-glsl"]))
        })
    }

    pub fn parse(directive: &Directive, file: &str) -> Result<Self> {
        let place = format!("{file}:{}", directive.line);
        let (mut flags, mut groups) = (Vec::<String>::new(), None);
        let for_us = directive.api_rank() < 2;
        let mut words = directive.arguments.iter().map(String::as_str);
        while let Some(word) = words.next() {
            match word {
                "-xslang" | "-Xslang" | "-compile-arg" => {
                    flags.extend(words.next().map(Into::into))
                }
                "-Xslang..." => {
                    flags.extend(words.by_ref().take_while(|&word| word != "-X.").map(Into::into))
                }
                "-profile" | "-capability" => {
                    let names = words
                        .next()
                        .filter(|_| for_us)
                        .into_iter()
                        .flat_map(|list| list.split(','));
                    flags.extend(names.flat_map(|name| [word.into(), name.into()]));
                }
                "-compute-dispatch" => {
                    let counts =
                        words.next().unwrap_or_default().split(',').map(|count| count.parse().ok());
                    let counts = counts
                        .collect::<Option<Vec<u32>>>()
                        .and_then(|counts| counts.try_into().ok());
                    groups = Some(counts.ok_or_else(|| {
                        FrontendError::input(&place, "-compute-dispatch takes X,Y,Z")
                    })?);
                }
                "-gcompute" | "-mesh" | "-task" => {
                    return Err(FrontendError::unsupported(place, "graphics stages"));
                }
                "-rt" => return Err(FrontendError::unsupported(place, "ray tracing stages")),
                _ if word == "-allow-glsl" || word.starts_with("-D") => flags.push(word.into()),
                _ if word.starts_with("-X") && word.ends_with("...") => {
                    words.find(|&word| word == "-X.");
                }
                _ if word.starts_with("-X") => {
                    words.next();
                }
                _ => {}
            }
        }
        if flags.iter().any(|flag| flag == "-r") {
            return Err(FrontendError::unsupported(place, "precompiled modules"));
        }
        if let Some(flag) = flags.iter().find(|flag| has_side_effects(flag)) {
            return Err(FrontendError::unsupported(
                place,
                format!("flags that write files or start programs, such as {flag},"),
            ));
        }
        let ours_to_choose = ["-O", "-g", "-dump-ir", "-serial-ir", "-emit-spirv-"];
        flags.retain(|flag| !ours_to_choose.iter().any(|start| flag.starts_with(start)));
        if !flags.iter().any(|flag| flag.starts_with("-matrix-layout-")) {
            flags.push("-matrix-layout-row-major".to_owned());
        }
        let typed_output = directive.has(&["-output-using-type"]);
        Ok(Self { directive: directive.clone(), flags, groups, typed_output })
    }
}

/// Whether a flag makes slangc write a file, or load a program that the file names.
pub fn has_side_effects(flag: &str) -> bool {
    let starts = [
        "-dump-repro",
        "-dump-intermediate",
        "-extract-repro",
        "-save-",
        "-doc",
        "-separate-debug",
        "-load-",
    ];
    ["-o", "-depfile", "-reflection-json", "-pass-through"].contains(&flag)
        || starts.iter().any(|start| flag.starts_with(start))
        || (flag.starts_with('-') && (flag.ends_with("-path") || flag.ends_with("-output")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_enabled_vulkan_line_is_chosen() {
        let directives = Directive::all(
            "//DISABLED_TEST:COMPARE_COMPUTE:-vk\n//DISABLE_TEST:COMPARE_COMPUTE:-vk\n\
             //TEST:COMPARE_COMPUTE:-cuda -DCUDA\n\
             // TEST(a, b):COMPARE_COMPUTE_EX(filecheck-buffer=B):-vk -xslang -DX -xslang -O3 -compute-dispatch 2,1,1",
        );
        let chosen = ComputeTest::choose(&directives).expect("there are compute lines");
        assert_eq!((chosen.index, chosen.option("filecheck-buffer")), (2, Some("B")));
        let test = ComputeTest::parse(chosen, "f").expect("the line is valid");
        assert_eq!(test.flags, ["-DX", "-matrix-layout-row-major"]);
        assert_eq!(test.groups, Some([2, 1, 1]));
    }
}
