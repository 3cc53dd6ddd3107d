//! The `wavedbg` binary, as a user runs it. It is one program, since each takes long to link.

mod compilers;
mod inputs;
mod kernels;
mod reports;
mod support;
mod test_files;

fn main() {
    let areas = [
        compilers::tests(),
        inputs::tests(),
        kernels::tests(),
        reports::tests(),
        test_files::tests(),
    ];
    let arguments = libtest_mimic::Arguments::from_args();
    libtest_mimic::run(&arguments, areas.into_iter().flatten().collect()).exit();
}
