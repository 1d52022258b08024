//! A chart's archive in memory.

use std::collections::BTreeMap;
use std::io::{self, Read as _};

use flate2::Compression;

/// Helm itself refuses a chart that unpacks to more.
const UNPACKED_BYTES: u64 = 100 << 20;

/// The content of each file, by its path below the chart's own folder.
pub(super) type Files = BTreeMap<String, Vec<u8>>;

pub(super) fn is_packed(bytes: &[u8]) -> bool {
    bytes.starts_with(&[0x1f, 0x8b])
}

pub(super) fn unpack(packed: &[u8]) -> io::Result<Files> {
    let mut files = Files::new();
    for entry in tar::Archive::new(flate2::read::MultiGzDecoder::new(packed).take(UNPACKED_BYTES)).entries()? {
        let (mut entry, mut content) = (entry?, Vec::new());
        // An archive that was made on Windows may have backslashes.
        let name = String::from_utf8_lossy(&entry.path_bytes()).replace('\\', "/");
        if let Some((_, inner)) = name.split_once('/').filter(|_| entry.header().entry_type().is_file()) {
            entry.read_to_end(&mut content)?;
            files.insert(inner.to_owned(), content);
        }
    }
    Ok(files)
}

/// For `helm` to read at once, so it is not compressed.
pub(super) fn pack(files: &Files) -> io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), Compression::none()));
    for (name, content) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        header.set_mode(0o600);
        archive.append_data(&mut header, format!("chart/{name}"), &content[..])?;
    }
    archive.into_inner()?.finish()
}
