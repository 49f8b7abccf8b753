//! The temporary directory that a session's processes share.
//!
//! A server's workers may run as another user, so anyone can write to it. Only a process that knows its random name can
//! reach it, because its parent directory cannot be listed.
//!
//! No descriptor stays open, since programs close descriptors that they do not know. Two files stay mapped instead.

use memmap2::{Mmap, MmapRaw};
use rustix::thread::futex;
use std::fs::{self, DirBuilder, File, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

const DIRECTORY_PREFIX: &str = "gantry-profile-";
const CONTROL_FILE_NAME: &str = "gantry-profile-control";
const MEMBERSHIP_FILE_NAME: &str = "membership";

/// The contents of the control file.
#[repr(C)]
pub struct Control {
    /// The futex on which the service threads wait.
    pub wake_count: AtomicU32,
    /// Incremented to ask each process to write its part.
    pub request_count: AtomicU32,
}

impl Control {
    pub const fn new() -> Control {
        Control { wake_count: AtomicU32::new(0), request_count: AtomicU32::new(0) }
    }

    /// Async-signal-safe.
    pub fn wake_services(&self) {
        self.wake_count.fetch_add(1, SeqCst);
        _ = futex::wake(&self.wake_count, futex::Flags::empty(), i32::MAX as u32);
    }
}

pub struct SessionDirectory {
    path: PathBuf,
    control: &'static Control,
    /// Keeps a shared lock on the membership file. A forked child inherits it, and `exec` or death releases it.
    membership: Mmap,
}

fn generate_random_name() -> io::Result<String> {
    let mut bytes = [0; 16];
    rustix::rand::getrandom(&mut bytes, rustix::rand::GetRandomFlags::empty())?;
    Ok(format!("{:032x}", u128::from_ne_bytes(bytes)))
}

fn create_directory(path: &Path, mode: u32) -> io::Result<()> {
    DirBuilder::new().mode(0o700).create(path)?;
    fs::set_permissions(path, Permissions::from_mode(mode))
}

fn map_control_file(directory: &Path) -> io::Result<MmapRaw> {
    let mapping = MmapRaw::map_raw(&File::options().read(true).write(true).open(directory.join(CONTROL_FILE_NAME))?)?;
    if mapping.len() == size_of::<Control>() { Ok(mapping) } else { Err(io::ErrorKind::InvalidData.into()) }
}

fn get_control(mapping: &MmapRaw) -> &Control {
    // SAFETY: `map_control_file` checked the size, a mapping is aligned, and every process accesses it atomically.
    unsafe { &*mapping.as_ptr().cast() }
}

/// Asks each process of the session in `directory` to write its part.
pub fn request_parts(directory: &Path) -> io::Result<()> {
    let mapping = map_control_file(directory)?;
    get_control(&mapping).request_count.fetch_add(1, SeqCst);
    get_control(&mapping).wake_services();
    Ok(())
}

/// Returns the directory of the session that the process `pid` belongs to.
pub fn find_process_session(pid: u32) -> Result<PathBuf, String> {
    let maps =
        fs::read(format!("/proc/{pid}/maps")).map_err(|error| format!("can't inspect process {pid}: {error}"))?;
    let find_directory = |line: &str| Some(line.strip_suffix(CONTROL_FILE_NAME)?[line.find('/')?..].into());
    let directory = String::from_utf8_lossy(&maps).lines().find_map(find_directory);
    directory.ok_or_else(|| format!("process {pid} is not being profiled: start it with --profile"))
}

impl SessionDirectory {
    pub fn create() -> io::Result<SessionDirectory> {
        let parent_name = format!("{DIRECTORY_PREFIX}{}", &generate_random_name()?[..12]);
        let parent = std::path::absolute(std::env::temp_dir().join(parent_name))?;
        let path = parent.join(generate_random_name()?);
        create_directory(&parent, 0o711)?;
        let create_contents = || {
            create_directory(&path, 0o777)?;
            for name in [CONTROL_FILE_NAME, MEMBERSHIP_FILE_NAME] {
                fs::write(path.join(name), [0; size_of::<Control>()])?;
                fs::set_permissions(path.join(name), Permissions::from_mode(0o666))?;
            }
            SessionDirectory::join(path)
        };
        create_contents().inspect_err(|_| _ = fs::remove_dir_all(&parent))
    }

    pub fn join(path: PathBuf) -> io::Result<SessionDirectory> {
        let membership_file = File::open(path.join(MEMBERSHIP_FILE_NAME))?;
        membership_file.try_lock_shared()?;
        // SAFETY: the mapping is never read.
        let membership = unsafe { Mmap::map(&membership_file) }?;
        let control = get_control(Box::leak(Box::new(map_control_file(&path)?)));
        Ok(SessionDirectory { path, control, membership })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn control(&self) -> &'static Control {
        self.control
    }

    /// Removes the directory, unless another process still belongs to the session.
    pub fn leave(self) {
        drop(self.membership);
        let is_own = |parent: &&Path| {
            parent.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(DIRECTORY_PREFIX.as_bytes()))
        };
        if let Some(parent) = self.path.parent().filter(is_own)
            && File::open(self.path.join(MEMBERSHIP_FILE_NAME)).is_ok_and(|file| file.try_lock().is_ok())
        {
            _ = fs::remove_dir_all(&self.path).and_then(|()| fs::remove_dir(parent));
        }
    }
}
