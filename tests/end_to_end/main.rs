//! The `wavedbg` binary, as a user runs it. It is one program, since each takes long to link.

mod agreement;
mod assembled;
mod check;
mod compilers;
mod debugger;
mod devices;
mod diff;
mod hostile;
mod inputs;
mod instrumenting;
mod kernels;
mod reports;
mod shaders;
mod sharing;
mod support;
mod terminal;
mod test_files;

fn main() {
    let areas = [
        check::tests(),
        agreement::tests(),
        assembled::tests(),
        compilers::tests(),
        debugger::tests(),
        devices::tests(),
        diff::tests(),
        hostile::tests(),
        inputs::tests(),
        instrumenting::tests(),
        kernels::tests(),
        reports::tests(),
        sharing::tests(),
        terminal::tests(),
        test_files::tests(),
    ];
    let arguments = libtest_mimic::Arguments::from_args();
    libtest_mimic::run(&arguments, areas.into_iter().flatten().collect()).exit();
}
