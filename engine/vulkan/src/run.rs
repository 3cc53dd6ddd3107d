//! One dispatch from start to end: plain first, then with probes until the log fits.

use std::sync::Arc;

use spirv::Capability;
use trace_format::{
    Backend, BufferId, Dispatch, Ending, Execution, GroupLog, MAX_BUFFER_BYTES, Output, Progress,
    Record, RunOptions, Space, Table,
};
use wavedbg_spirv::{Instrumented, Instrumenting, LogShape, Module, Plan, instrument, stripped};

use crate::child::{Child, Step};
use crate::job::Translation;
use crate::logs::{Logs, Room};
use crate::needs::{Needs, feature_of};
use crate::protocol::{Blobs, Job, Reply, Request};
use crate::{DeviceError, DeviceInfo, DeviceRun, DeviceTimes, Settings, merge};

/// The most runs with probes. One is rarely short twice, unless its length depends on timing.
const MAX_ATTEMPTS: u32 = 4;

#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub dispatch: &'a Dispatch,
    pub plan: &'a Plan,
    pub options: &'a RunOptions,
    pub device: &'a DeviceInfo,
    pub settings: &'a Settings,
    pub progress: &'a Progress,
}

/// All that is known to suit the device before it is opened.
pub struct Prepared {
    job: Job,
    plain: Module,
    instrumented: Option<Instrumented>,
    record: Record,
}

impl Run<'_> {
    pub fn prepare(&self) -> Result<Prepared, DeviceError> {
        let Self { dispatch, plan, device, .. } = *self;
        let unsuitable =
            |error: wavedbg_spirv::SpirvError| DeviceError::Unsuitable(error.to_string());
        for buffer in dispatch.buffers.values() {
            if buffer.contents.is_none() || buffer.size > MAX_BUFFER_BYTES {
                let why = format!("buffer `{}` was dropped, or is larger than 2 GiB", buffer.name);
                return Err(DeviceError::Unsuitable(why));
            }
        }
        let plain = stripped(&plan.module, plan.entry.function).map_err(unsuitable)?;
        let mut needs = Needs::new(device);
        needs.add(&plain)?;
        let wave_size = self.options.wave_size;
        device.check_wave_size(wave_size)?;

        let mut record = self.options.record.clone();
        if let Record::Groups(chosen) = &mut record {
            chosen.sort_unstable_by_key(|&[x, y, z]| [z, y, x]);
            chosen.dedup();
        }
        let has = |it: Capability| feature_of(it).is_none_or(|name| device.has(name));
        let how = Instrumenting { wave_size, groups: dispatch.groups, record: &record, has: &has };
        let instrumented = (self.chosen_count(&record) > 0).then(|| instrument(plan, how));
        let instrumented = instrumented.transpose().map_err(unsuitable)?;
        if let Some(instrumented) = &instrumented {
            needs
                .add(&instrumented.module)
                .map_err(|error| DeviceError::Recording(error.into()))?;
        }
        let binding = instrumented.as_ref().map(|instrumented| instrumented.binding);
        let job = Translation { dispatch, plan, device }.job(wave_size, needs, binding)?;
        Ok(Prepared { job, plain, instrumented, record })
    }

    pub fn perform(&self, prepared: Prepared, child: &mut Child) -> Result<DeviceRun, DeviceError> {
        let DeviceInfo { name, driver, .. } = self.device;
        let mut run = DeviceRun {
            execution: Execution {
                backend: Backend::Vulkan { device: name.clone(), driver: driver.clone() },
                ending: Ending::Finished,
                outputs: self.dispatch.buffers.iter().map(|_| None).collect(),
                findings: Vec::new(),
                prints: Vec::new(),
                groups: Vec::new(),
            },
            notices: Vec::new(),
            times: DeviceTimes::default(),
        };
        match self.fill(&mut run, prepared, child) {
            Err(DeviceError::Interrupted) => run.execution.ending = Ending::Interrupted,
            result => result?,
        }
        Ok(run)
    }

    fn fill(
        &self,
        run: &mut DeviceRun,
        Prepared { job, plain, instrumented, record }: Prepared,
        child: &mut Child,
    ) -> Result<(), DeviceError> {
        let buffers = self.dispatch.buffers.values().iter();
        let inputs: Vec<&[u8]> =
            buffers.map(|buffer| buffer.contents.as_deref().map_or(&[][..], |it| it)).collect();
        child.ask(&Request::Open(job), &inputs, self.step("making the buffers"))?;
        self.compile(child, &plain)?;
        let running = Step { limit: self.settings.time_limit, ..self.step("running the shader") };
        run.times.plain = match self.best_dispatch(child, None, running) {
            Err(DeviceError::TimedOut { doing, seconds }) if doing == running.doing => {
                run.execution.ending = Ending::StepLimit;
                run.notices.push(format!(
                    "the dispatch had not ended after {seconds} s on {}, and was stopped; --timeout gives it longer, and the emulator (--backend emulator) shows which loop and lanes never end",
                    self.device.name
                ));
                return Ok(());
            }
            result => result?,
        };
        let mut outputs = self.outputs(child)?;
        if let Some(instrumented) = &instrumented {
            let recorded =
                self.record(run, child, instrumented, &record).map_err(|error| match error {
                    DeviceError::Interrupted => error,
                    _ => DeviceError::Recording(error.into()),
                })?;
            run.notices.extend(self.compare(&outputs, &recorded));
            outputs = recorded;
        }
        run.execution.outputs = outputs;
        child.ask(&Request::Close, &[], self.step("freeing the buffers")).map(drop)
    }

    fn step(&self, doing: &'static str) -> Step<'_> {
        Step::patient(doing, self.settings.time_limit, self.progress)
    }

    fn compile(&self, child: &mut Child, module: &Module) -> Result<(), DeviceError> {
        let bytes: Vec<u8> = module.to_words().into_iter().flat_map(u32::to_le_bytes).collect();
        child.ask(&Request::Compile, &[&bytes], self.step("compiling the shader")).map(drop)
    }

    /// Dispatches as often as the settings say, from the same inputs, and returns the shortest time.
    fn best_dispatch(
        &self,
        child: &mut Child,
        log: Option<(u64, [u32; 4])>,
        step: Step<'_>,
    ) -> Result<Option<f64>, DeviceError> {
        let mut best = None;
        for _ in 0..self.settings.repeat.get() {
            child.ask(&Request::Reset { log }, &[], self.step("filling the buffers"))?;
            // Lavapipe compiles at the first dispatch, which must not count against the time limit.
            if self.device.is_lavapipe {
                child.ask(&Request::Dispatch([0; 3]), &[], self.step("compiling the shader"))?;
            }
            let whole = Request::Dispatch(self.dispatch.groups);
            if let (Reply::Dispatched(Some(seconds)), _) = child.ask(&whole, &[], step)? {
                best = Some(seconds.min(best.unwrap_or(seconds)));
            }
        }
        Ok(best)
    }

    fn read(&self, child: &mut Child, request: &Request) -> Result<Blobs, DeviceError> {
        Ok(child.ask(request, &[], self.step("reading the buffers back"))?.1)
    }

    fn outputs(&self, child: &mut Child) -> Result<Outputs, DeviceError> {
        let mut blobs = self.read(child, &Request::ReadOutputs)?.into_iter();
        let mut output = || Output { contents: blobs.next().map(Arc::new), undefined: Vec::new() };
        Ok(self.dispatch.buffers.values().iter().map(|it| it.writable.then(&mut output)).collect())
    }

    fn chosen_count(&self, record: &Record) -> u64 {
        match record {
            Record::Groups(chosen) => chosen.len() as u64,
            Record::All => {
                self.dispatch.groups.iter().fold(1, |n: u64, &len| n.saturating_mul(len.into()))
            }
        }
    }

    fn chosen_group(&self, record: &Record, slot: u32) -> [u32; 3] {
        let [width, height, _] = self.dispatch.groups;
        match record {
            Record::Groups(chosen) => chosen[slot as usize],
            Record::All => [slot % width, slot / width % height, slot / width / height],
        }
    }

    /// Adds the events to `run`, and returns the outputs that belong to them.
    fn record(
        &self,
        run: &mut DeviceRun,
        child: &mut Child,
        instrumented: &Instrumented,
        record: &Record,
    ) -> Result<Outputs, DeviceError> {
        let (limits, threads) = (self.device.limits, self.plan.maps.group_threads());
        let bytes = self.settings.log_bytes.min(limits.storage_bytes).min(limits.memory_bytes / 2);
        let room = Room { bytes, threads, spare_rows: instrumented.spare_rows() };
        let chosen = self.chosen_count(record);
        self.compile(child, &instrumented.module)?;
        let mut fetch = |shape: LogShape, rows, dispatches: bool| {
            if dispatches {
                let log = Some((room.buffer_bytes(shape), shape.header()));
                run.times.recording = self.best_dispatch(child, log, self.step("recording"))?;
            }
            let bytes = self.read(child, &Request::ReadLog(shape.bytes(rows)))?.pop();
            Logs::new(bytes.unwrap_or_default(), shape, threads, rows)
        };
        let mut summaries = fetch(room.first_shape(chosen), 0, true)?;
        for _ in 1..MAX_ATTEMPTS {
            let Some(larger) = room.larger_shape(&summaries) else { break };
            summaries = fetch(larger, 0, true)?;
        }
        let logs = fetch(summaries.shape, summaries.rows_used(), false)?;

        let mut is_consistent = true;
        for slot in 0..logs.shape.slots {
            let merged =
                merge::group(&logs, slot, self.plan, instrumented, self.options.wave_size)?;
            is_consistent &= merged.is_consistent;
            let group = self.chosen_group(record, slot);
            run.execution.groups.push(GroupLog { group, waves: merged.waves, cut: merged.cut });
        }
        let (groups, kept) = (&mut run.execution.groups, u64::from(logs.shape.slots));
        let limit = format!("the recording is cut at {} MiB of device memory", bytes >> 20);
        if groups.iter().any(|group| group.cut) {
            run.notices.push(format!("{limit}, so later steps are missing; the outputs are whole"));
        }
        if let Some(last) = groups.last_mut().filter(|_| kept < chosen) {
            last.cut = true;
            run.notices
                .push(format!("{limit}, which hold the first {kept} of {chosen} workgroups"));
        }
        if !is_consistent {
            let notice = "some of the device's ballots name lanes that did not run with the others; there, a mask holds the lanes that did";
            run.notices.push(notice.to_owned());
        }
        self.outputs(child)
    }

    /// A notice, if the probes changed the outputs.
    fn compare(&self, plain: &Outputs, recorded: &Outputs) -> Option<String> {
        plain.iter().find_map(|(id, output)| {
            let [plain, recorded] = [output, &recorded[id]].map(|it| it.as_ref()?.contents.as_deref());
            let (plain, recorded) = plain.zip(recorded).filter(|(a, b)| a != b)?;
            let byte = plain.iter().zip(recorded).position(|(a, b)| a != b)?;
            let (path, scalar) = self.scalar_at(id, byte);
            let start = byte - byte % scalar.bytes() as usize;
            let [plain, recorded] =
                [plain, recorded].map(|bytes| scalar.number(scalar.read(bytes, start).unwrap_or(0)));
            Some(format!(
                "the outputs differ between two runs: {}{path} is {plain} without recording and {recorded} with it. Float rounding, atomics, a race, an undefined value or loose reconvergence can cause that. The recorded run is shown; --record none shows the other",
                self.dispatch.buffers[id].name
            ))
        })
    }

    fn scalar_at(&self, buffer: BufferId, byte: usize) -> (String, trace_format::Scalar) {
        let maps = &self.plan.maps;
        let found = maps.memories.values().iter().find_map(|memory| {
            let Space::Buffer { set, binding, .. } = memory.space else { return None };
            self.dispatch.bound(set, binding).contains(&buffer).then_some(())?;
            maps.types.path_at(memory.ty, byte as u64)
        });
        found.unwrap_or_else(|| (format!(" at byte {byte}"), trace_format::Scalar::Uint(8)))
    }
}

type Outputs = Table<BufferId, Option<Output>>;
