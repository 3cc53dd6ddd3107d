//! llama.cpp, as a real program to capture, with a model of random weights.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

/// The build of conda-forge that has the Vulkan back end.
const PACKAGE: &str = "llama.cpp=9222=cpu_mkl*";
const WIDTH: u64 = 1536;
const LAYERS: u32 = 8;

pub struct Llama {
    program: PathBuf,
    pub model: PathBuf,
}

impl Llama {
    /// Installs the program and writes the model, unless an earlier run did.
    pub fn new() -> Result<Self> {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("llama");
        let (program, model) = (folder.join("bin/llama-completion"), folder.join("model.gguf"));
        if !program.exists() {
            let mut install = Command::new("micromamba");
            install.args([
                "create",
                "--quiet",
                "--yes",
                "--override-channels",
                "--channel",
                "conda-forge",
                PACKAGE,
                "--prefix",
            ]);
            ensure!(
                install.arg(&folder).status().context("it needs micromamba")?.success(),
                "{PACKAGE} could not be installed"
            );
        }
        if !model.exists() {
            std::fs::write(&model, gguf())?;
        }
        Ok(Self { program, model })
    }

    /// Reads a short prompt and writes four tokens, on the first Vulkan device. `before` are the words before the program.
    pub fn command(&self, before: &[OsString]) -> Command {
        let mut words = before.iter().cloned().chain([self.program.clone().into()]);
        let mut command = Command::new(words.next().expect("there is the program"));
        command.args(words).arg("-m").arg(&self.model).args(["-p", "The capital of France is"]);
        command.args("-n 4 --temp 0 -no-cnv -c 256 --no-warmup -fit off -ngl 99".split(' '));
        command
            .envs([("GGML_VK_DISABLE_COOPMAT", "1"), ("GGML_VK_VISIBLE_DEVICES", "0")])
            .stdin(Stdio::null());
        command
    }
}

fn text(text: &str) -> Vec<u8> {
    [&(text.len() as u64).to_le_bytes(), text.as_bytes()].concat()
}

/// A llama in GGUF version 3, with a vocabulary of bytes and matrices in Q4_0.
fn gguf() -> Vec<u8> {
    // The numbers of GGUF's types.
    let [uint, int, float, string, array] = [4u32, 5, 6, 8, 9].map(u32::to_le_bytes);
    let list = |ty: [u8; 4], items: Vec<Vec<u8>>| {
        [&array[..], &ty, &(items.len() as u64).to_le_bytes(), &items.concat()].concat()
    };
    let tokens = ["<unk>", "<s>", "</s>"]
        .map(str::to_owned)
        .into_iter()
        .chain((0..256).map(|byte| format!("<0x{byte:02X}>")));
    let tokens: Vec<_> =
        tokens.chain(["\u{2581}".to_owned()]).chain((0..60).map(|at| format!("t{at}"))).collect();
    let kinds = [2, 3, 3]
        .into_iter()
        .chain([6; 256])
        .chain([1; 61])
        .map(|kind: i32| kind.to_le_bytes().to_vec());
    let (width, count) = (WIDTH as u32, tokens.len() as u64);
    let sizes = [
        ("context_length", 256),
        ("embedding_length", width),
        ("block_count", LAYERS),
        ("feed_forward_length", 2 * width),
        ("attention.head_count", width / 64),
        ("attention.head_count_kv", width / 64),
        ("rope.dimension_count", 64),
    ];
    let mut facts =
        Vec::from(sizes.map(|(key, size)| {
            [text(&format!("llama.{key}")), [uint, size.to_le_bytes()].concat()]
        }));
    facts.extend([
        [text("general.architecture"), [&string[..], &text("llama")].concat()],
        [text("llama.attention.layer_norm_rms_epsilon"), [float, 1e-5f32.to_le_bytes()].concat()],
        [text("tokenizer.ggml.model"), [&string[..], &text("llama")].concat()],
        [
            text("tokenizer.ggml.tokens"),
            list(string, tokens.iter().map(|token| text(token)).collect()),
        ],
        [text("tokenizer.ggml.scores"), list(float, vec![vec![0; 4]; tokens.len()])],
        [text("tokenizer.ggml.token_type"), list(int, kinds.collect())],
    ]);

    let mut tensors = vec![
        ("token_embd".to_owned(), [WIDTH, count]),
        ("output_norm".to_owned(), [WIDTH, 1]),
        ("output".to_owned(), [WIDTH, count]),
    ];
    for layer in 0..LAYERS {
        let squares = ["attn_q", "attn_k", "attn_v", "attn_output"].map(|name| (name, [WIDTH; 2]));
        let others = [
            ("attn_norm", [WIDTH, 1]),
            ("ffn_norm", [WIDTH, 1]),
            ("ffn_gate", [WIDTH, 2 * WIDTH]),
            ("ffn_up", [WIDTH, 2 * WIDTH]),
            ("ffn_down", [2 * WIDTH, WIDTH]),
        ];
        tensors.extend(
            squares
                .into_iter()
                .chain(others)
                .map(|(name, shape)| (format!("blk.{layer}.{name}"), shape)),
        );
    }
    let mut head = [
        &b"GGUF"[..],
        &3u32.to_le_bytes(),
        &(tensors.len() as u64).to_le_bytes(),
        &(facts.len() as u64).to_le_bytes(),
    ]
    .concat();
    head.extend(facts.concat().concat());
    let (mut data, mut state) = (Vec::new(), 1u64);
    let mut random = || {
        state =
            state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 32) as u32
    };
    for (name, [columns, rows]) in tensors {
        let ty: u32 = if rows == 1 { 0 } else { 2 };
        let place = [
            &2u32.to_le_bytes()[..],
            &columns.to_le_bytes(),
            &rows.to_le_bytes(),
            &ty.to_le_bytes(),
            &(data.len() as u64).to_le_bytes(),
        ]
        .concat();
        head.extend([text(&format!("{name}.weight")), place].concat());
        // A block of Q4_0 is a half near 1/80 or its negative, which scales 32 weights of four bits.
        for _ in 0..if rows == 1 { 0 } else { columns * rows / 32 } {
            data.extend((0x2200 | random() as u16 & 0x80ff).to_le_bytes());
            data.extend([(); 4].map(|()| random().to_le_bytes()).as_flattened());
        }
        data.extend((0..if rows == 1 { columns } else { 0 }).flat_map(|_| 1f32.to_le_bytes()));
        data.resize(data.len().next_multiple_of(32), 0);
    }
    head.resize(head.len().next_multiple_of(32), 0);
    [head, data].concat()
}
