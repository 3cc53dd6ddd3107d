//! A program as source text, with a statement on each line.

use super::program::{Index, Place, Program, Statement, THREADS, Type, VARIABLES, Value};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Language {
    Slang,
    Glsl,
    Wgsl,
}

impl Language {
    pub fn file(self) -> &'static str {
        self.pick(["k.slang", "k.comp", "k.wgsl"])
    }

    fn pick<T: Clone>(self, choices: [T; 3]) -> T {
        choices[self as usize].clone()
    }

    fn name(self, ty: Type) -> &'static str {
        self.pick(match ty {
            Type::Scalar => ["uint", "uint", "u32"],
            Type::Vector => ["uint3", "uvec3", "vec3u"],
            Type::Array => ["uint[3]", "uint[3]", "array<u32, 3>"],
            Type::Struct => ["S"; 3],
            Type::Structs => ["S[3]", "S[3]", "array<S, 3>"],
        })
    }

    fn declare(self, ty: Type, variable: usize) -> String {
        match self {
            Self::Slang | Self::Glsl => format!("{} x{variable};", self.name(ty)),
            Self::Wgsl => format!("var x{variable}: {};", self.name(ty)),
        }
    }
}

/// Also gives each statement its line.
pub fn write(program: &mut Program, language: Language) -> String {
    let start = language.pick([
        "RWStructuredBuffer<uint> results;\nstruct S { uint m; uint3 v; uint a[3]; }",
        "#version 460\nlayout(binding = 0) buffer R { uint results[]; };\nstruct S { uint m; uvec3 v; uint a[3]; };",
        "@group(0) @binding(0) var<storage, read_write> results: array<u32>;\nstruct S { m: u32, v: vec3u, a: array<u32, 3> }",
    ]);
    let mut writer =
        Writer { language, lines: start.lines().map(str::to_owned).collect(), types: Vec::new() };
    for (number, function) in program.functions.iter_mut().enumerate() {
        writer.types = function.variables.to_vec();
        let [changed, given, result] = function.variables.map(|ty| language.name(ty));
        function.lines[0] = writer.line(match language {
            Language::Wgsl => format!("fn f{number}(t: u32, x0: ptr<function, {changed}>, p: {given}) -> {result} {{ var x1 = p;"),
            _ => format!("{result} f{number}(uint t, inout {changed} x0, {given} x1) {{"),
        });
        writer.line(language.declare(function.variables[2], 2));
        writer.block(&mut function.body);
        function.lines[1] = writer.line("return x2; }".to_owned());
    }
    writer.types = VARIABLES.to_vec();
    writer.line(language.pick([
        format!("[shader(\"compute\"), numthreads({THREADS}, 1, 1)] void main(uint t : SV_GroupIndex) {{"),
        format!("layout(local_size_x = {THREADS}) in; void main() {{ uint t = gl_LocalInvocationIndex;"),
        format!("@compute @workgroup_size({THREADS}) fn main(@builtin(local_invocation_index) t: u32) {{"),
    ]));
    writer.lines.extend(VARIABLES.iter().enumerate().map(|(at, ty)| language.declare(*ty, at)));
    writer.block(&mut program.body);
    for (at, place) in program.outputs.iter().enumerate() {
        writer.line(format!("results[{at}u * {THREADS}u + t] = {};", writer.place(place)));
    }
    writer.lines.join("\n") + "\n}\n"
}

struct Writer {
    language: Language,
    lines: Vec<String>,
    /// Those of the variables of the current function.
    types: Vec<Type>,
}

fn index(index: Index) -> String {
    match index {
        Index::Fixed(position) => format!("{position}u"),
        Index::Thread(shift) => format!("(t + {shift}u) % 3u"),
        Index::Counter(shift) => format!("(i + {shift}u) % 3u"),
    }
}

impl Writer {
    /// Returns its number.
    fn line(&mut self, text: String) -> usize {
        self.lines.push(text);
        self.lines.len()
    }

    fn place(&self, place: &Place) -> String {
        let is_pointer =
            self.language == Language::Wgsl && self.types.len() == 3 && place.variable == 0;
        let mut text = if is_pointer { "(*x0)".to_owned() } else { format!("x{}", place.variable) };
        let mut ty = self.types[place.variable];
        for &step in &place.path {
            (text, ty) = match (ty, step) {
                (Type::Struct, Index::Fixed(at)) => {
                    (text + [".m", ".v", ".a"][at as usize], ty.part(at as usize))
                }
                _ => (format!("{text}[{}]", index(step)), ty.part(0)),
            };
        }
        text
    }

    fn value(&self, value: &Value) -> String {
        let is_wgsl = self.language == Language::Wgsl;
        match value {
            Value::Fresh(constant) => format!("{constant}u + t"),
            Value::Copy(from) => self.place(from),
            Value::Add(from, constant) => format!("{} + {constant}u", self.place(from)),
            Value::Rotated(from) => format!("{}.yzx", self.place(from)),
            Value::Select(even, odd) if is_wgsl => {
                format!("select({}, {}, t % 2u == 0u)", self.place(odd), self.place(even))
            }
            Value::Select(even, odd) => {
                format!("t % 2u == 0u ? {} : {}", self.place(even), self.place(odd))
            }
            Value::Call(number, changed, given) => {
                format!(
                    "f{number}(t, {}{}, {})",
                    if is_wgsl { "&" } else { "" },
                    self.place(changed),
                    self.place(given)
                )
            }
        }
    }

    fn block(&mut self, block: &mut [Statement]) {
        for statement in block {
            match statement {
                Statement::Assign { to, value, line } => {
                    *line = self.line(format!("{} = {};", self.place(to), self.value(value)));
                    continue;
                }
                Statement::If(condition, yes, no) => {
                    self.line(format!("if ({} == 0u) {{", index(*condition)));
                    self.block(yes);
                    self.line("} else {".to_owned());
                    self.block(no);
                }
                Statement::Loop(body) => {
                    let start = self.language.pick(["uint", "uint", "var"]);
                    self.line(format!("for ({start} i = 0u; i < 2u; i++) {{"));
                    self.block(body);
                }
            }
            self.line("}".to_owned());
        }
    }
}
