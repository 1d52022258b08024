//! A program on a pseudo-terminal, with the test at the keyboard.

use std::fs::File;
use std::io::{Read as _, Write as _};
use std::os::unix::ffi::OsStringExt as _;
use std::process::{Child, Command};
use std::sync::mpsc::{Receiver, channel};

use rustix::process::{Pid, Signal, kill_process};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{LocalModes, Winsize, tcgetattr, tcsetwinsize};

use super::stage::{PATIENCE, wait_until};

pub struct Terminal {
    child: Child,
    keyboard: File,
    /// Kept open so that its settings can be read after the program has ended.
    device: File,
    screen: Receiver<Vec<u8>>,
    unread: String,
}

impl Terminal {
    pub fn start(mut command: Command, size: (u16, u16)) -> Self {
        let keyboard = File::from(openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap());
        grantpt(&keyboard).and_then(|()| unlockpt(&keyboard)).unwrap();
        let path = std::ffi::OsString::from_vec(ptsname(&keyboard, Vec::new()).unwrap().into_bytes());
        let device = File::options().read(true).write(true).open(path).unwrap();
        set_size(&device, size);
        let copy = || device.try_clone().unwrap();
        let child = command.stdin(copy()).stdout(copy()).stderr(copy()).spawn().unwrap();
        let (mut output, (sender, screen)) = (keyboard.try_clone().unwrap(), channel());
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = output.read(&mut buffer) {
                let _ = sender.send(buffer[..length].to_vec());
            }
        });
        Self { child, keyboard, device, screen, unread: String::new() }
    }

    pub fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    /// Waits for `text`, and returns all that was shown since the last call, up to its end.
    #[track_caller]
    pub fn read_until(&mut self, text: &str) -> String {
        loop {
            if let Some(start) = self.unread.find(text) {
                return self.unread.drain(..start + text.len()).collect();
            }
            match self.screen.recv_timeout(PATIENCE) {
                Ok(bytes) => self.unread += &String::from_utf8_lossy(&bytes),
                Err(_) => panic!("the terminal never showed {text:?}, only {:?}", self.unread),
            }
        }
    }

    pub fn resize(&self, size: (u16, u16)) {
        set_size(&self.device, size);
        // The system tells only a program whose controlling terminal this is.
        kill_process(Pid::from_child(&self.child), Signal::WINCH).unwrap();
    }

    pub fn is_raw(&self) -> bool {
        !tcgetattr(&self.device).unwrap().local_modes.contains(LocalModes::ICANON)
    }

    #[track_caller]
    pub fn exit_code(&mut self) -> Option<i32> {
        wait_until("the program has ended", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap().code()
    }
}

fn set_size(device: &File, (ws_col, ws_row): (u16, u16)) {
    tcsetwinsize(device, Winsize { ws_row, ws_col, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
