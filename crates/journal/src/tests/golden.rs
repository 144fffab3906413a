//! Version 1 of the format, byte for byte. If this fails, old data directories no longer open.

use super::*;

/// Worked out from the tables in `docs/storage-format.md`, with a space between fields.
const FILES: [(&str, &str); 3] = [
    (
        "seal",
        "66616e715345414c 01000000 00000000 c15c0289ec2d0a91
         0100000000000000 0200000000000000 0100000000000000 0000000000000000
         00000000 7ea08fdd",
    ),
    (
        "1.segment",
        "66616e715345474d 01000000 00000000 c15c0289ec2d0a91
         0100000000000000 67ec8e65a18debbe 0100000000000000 4000000000000000
         00000000 a911ec96
         e8dcc43c 52e63418 67ec8e65a18debbe 0100000000000000 0000000000000000 40000000 03000000
         6f6e65
         7775a996 eba05e4a 67ec8e65a18debbe 0200000000000000 0100000000000000 6b000000 03000000
         74776f",
    ),
    (
        "1.checkpoint",
        "66616e71434b5054 01000000 00000000 c15c0289ec2d0a91
         0200000000000000 6b00000001000000 5e5532fbeea293f8 0000000000000000
         00000000 0dcb6797
         75305dea 0f000000 34323934393637343030206f6e650a
         2f397404 00000000",
    ),
];

#[test]
fn the_files_hold_the_documented_bytes() {
    let disk = SimDisk::new(1);
    let mut cell = open_cell(&disk, 900).unwrap();
    cell.put(&["one"]).and_then(|()| cell.sync()).and_then(|()| cell.checkpoint()).unwrap();
    cell.put(&["two"]).and_then(|()| cell.close()).unwrap();
    for (name, expected) in FILES {
        let found: String = disk.contents(&file(name)).iter().map(|b| format!("{b:02x}")).collect();
        assert_eq!(found, expected.split_whitespace().collect::<String>(), "{name}");
    }
}
