//! What Linux says of a process.

use std::{fs, time::Duration};

use anyhow::{Context, Result};

#[derive(Clone)]
pub struct Process {
    pub name: String,
    pub id: u32,
}

impl Process {
    /// Those that the benchmark has started and that still run, oldest first.
    pub fn children() -> Result<Vec<Self>> {
        let ours = std::process::id().to_string();
        let child = |id: u32| {
            let status = fs::read_to_string(format!("/proc/{id}/status")).ok()?;
            let name = field(&status, "Name:")?.into();
            (field(&status, "PPid:")? == ours).then_some(Self { name, id })
        };
        let ids = fs::read_dir("/proc")?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
        Ok(ids.filter_map(child).filter(|it| it.name != "sh").collect())
    }

    /// The time that its live threads have run. `stat` would round it to hundredths of a second.
    pub fn cpu(&self) -> Result<Duration> {
        let ran = |task: std::io::Result<fs::DirEntry>| -> Option<u64> {
            fs::read_to_string(task.ok()?.path().join("schedstat")).ok()?.split(' ').next()?.parse().ok()
        };
        Ok(Duration::from_nanos(fs::read_dir(format!("/proc/{}/task", self.id))?.filter_map(ran).sum()))
    }

    pub fn cpu_of_each(processes: &[Self]) -> Result<Vec<Duration>> {
        processes.iter().map(Self::cpu).collect()
    }

    /// In MiB, with the pages of the program's own file.
    pub fn resident(&self) -> Result<f64> {
        self.mebibytes("VmRSS:")
    }

    /// In MiB, without the pages that the kernel could drop and read again.
    pub fn anonymous(&self) -> Result<f64> {
        self.mebibytes("RssAnon:")
    }

    /// The most that has been resident, in MiB.
    pub fn peak(&self) -> Result<f64> {
        self.mebibytes("VmHWM:")
    }

    fn mebibytes(&self, name: &str) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.id))?;
        Ok(field(&status, name).context("the process has ended")?.parse::<f64>()? / 1024.0)
    }

    /// Its established TCP connections, in either direction.
    pub fn connections(&self) -> Result<usize> {
        let files = fs::read_dir(format!("/proc/{}/fd", self.id))?;
        let files: Vec<_> = files.filter_map(|file| fs::read_link(file.ok()?.path()).ok()).collect();
        let is_its = |line: &&str| match line.split_whitespace().collect::<Vec<_>>()[..] {
            [_, _, _, "01", _, _, _, _, _, inode, ..] => files.contains(&format!("socket:[{inode}]").into()),
            _ => false,
        };
        Ok(fs::read_to_string(format!("/proc/{}/net/tcp", self.id))?.lines().filter(is_its).count())
    }
}

/// The first word after a label at the start of a line.
pub fn field<'a>(text: &'a str, label: &str) -> Option<&'a str> {
    text.lines().find_map(|line| line.strip_prefix(label))?.split_whitespace().next()
}
