//! The sample rate and centre frequency in recorders' file names and sidecars.

use hound::SampleFormat;
use iq_io::Recording;

use crate::TestDirectory;
use crate::wav::build_wav;

fn get_rate_and_centre(recording: &Recording) -> (Option<f64>, Option<f64>) {
    (recording.sample_rate(), recording.tunings()[0].centre_frequency)
}

#[test]
fn a_raw_file_takes_rate_and_centre_from_its_recorders_name() {
    for (name, rate, centre) in [
        ("g007_868.3M_1024k.cu8", 1024e3, 868.3e6),
        ("door_2000k_315M.cs16", 2e6, 315e6),
        ("2025-03-04_10-11-12-345_6000000SPS_1701300000Hz.cf32", 6e6, 1701.3e6),
        ("HackRF-20250304_101112-433_92MHz-2MSps-1_75MHz.complex16s", 2e6, 433.92e6),
        ("RTL-SDR-2_4GHz-250KSps.complex", 250e3, 2.4e9),
    ] {
        let recording = TestDirectory::new().open(name, [0; 8]).unwrap();
        assert_eq!(get_rate_and_centre(&recording), (Some(rate), Some(centre)), "{name}");
    }
}

#[test]
fn numbers_outside_a_recorders_pattern_are_ignored() {
    for name in ["qpsk_4sps_100Hz", "wifi-54M", "link_10M", "first_100k", "tone_1kHz", "nanM_infk"]
    {
        let recording = TestDirectory::new().open(&format!("{name}.cu8"), [0; 8]).unwrap();
        assert_eq!(get_rate_and_centre(&recording), (None, None), "{name}");
    }
}

#[test]
fn a_wav_file_takes_from_its_name_only_what_its_header_lacks() {
    let wav = build_wav(2, 16, SampleFormat::Int);
    let auxi = [&b"auxi\x24\0\0\0\xe9\x07"[..], &[0; 30], &1000u32.to_le_bytes()].concat();
    let with_auxi = [&wav[..36], &auxi, &wav[36..]].concat();
    for (name, centre) in [
        ("baseband_137100000Hz_10-11-12_04-03-2025.wav", Some(137.1e6)),
        ("SDRSharp_20250304_101112Z_137100000Hz_IQ.wav", Some(137.1e6)),
        ("SDRSharp_20250304_101112Z_7100kHz.wav", Some(7.1e6)),
        ("HDSDR_20250304_101112Z_7100kHz_RF.wav", Some(7.1e6)),
        ("2025-03-04_10-11-12_96000SPS_7100000Hz.wav", Some(7.1e6)),
        ("audio_137100000Hz_10-11-12_04-03-2025.wav", None),
        ("SDRSharp_20250304_101112Z_137100000Hz_AF.wav", None),
        ("HDSDR_20250304_101112Z_7100kHz_AF.wav", None),
    ] {
        let open = |bytes| get_rate_and_centre(&TestDirectory::new().open(name, bytes).unwrap());
        assert_eq!(open(&wav), (Some(48e3), centre), "{name}");
        assert_eq!(open(&with_auxi), (Some(48e3), Some(1e3)), "{name}");
    }
}

#[test]
fn a_portapack_sidecar_overrides_the_name_and_other_text_is_ignored() {
    let directory = TestDirectory::new();
    let text = "center_frequency=315000000\r\nsample_rate=250000\r\nlatitude=1.5\r\n";
    for (name, sidecar) in [("BBD_1.C16", "BBD_1.TXT"), ("a_1M_1k.c8", "a_1M_1k.txt")] {
        let sidecar = directory.write(sidecar, text);
        let recording = directory.open(name, [0; 8]).unwrap();
        assert_eq!(get_rate_and_centre(&recording), (Some(250e3), Some(315e6)));
        assert_eq!(recording.files().len(), 2, "{}", sidecar.display());
    }
    directory.write("notes.TXT", "sample_rate=unknown");
    assert_eq!(get_rate_and_centre(&directory.open("notes.C16", [0; 8]).unwrap()), (None, None));
}
