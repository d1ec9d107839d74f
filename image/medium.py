"""The hybrid ISO. It boots by BIOS and by UEFI, as a CD and when copied to a disk."""

from pathlib import Path

from image import uki
from image.keys import Signer, run

BUNDLE = "redoubt.update"
TOOLS = ("sign.pyz", "redoubt")  # for the operator's own machine; each has a .sig
LIVE_PATH = "::EFI/BOOT/BOOTX64.EFI"
ISOLINUX = f"""default redoubt
prompt 0
label redoubt
\tlinux /boot/vmlinuz
\tappend initrd=/boot/initrd {uki.COMMAND_LINE}
"""


def make_esp(image: Path, live: Path, certificate: Path) -> None:
    size_kib = live.stat().st_size // 1024 + 2048
    run("mkfs.vfat", "-C", "-n", "REDOUBT_EFI", image, str(size_kib // 32 * 32))
    run("mmd", "-i", image, "::EFI", "::EFI/BOOT")
    run("mcopy", "-i", image, live, LIVE_PATH)
    run("mcopy", "-i", image, certificate, "::")  # firmware enrols keys only from FAT


def write(out: Path, files: Path, bundle: Path, live: Path, signer: Signer) -> None:
    """`files` has the BIOS loader, and gains more. The kernel `live` is signed in place."""
    uki.sign(live, signer)
    program, esp = live.read_bytes(), live.with_name("esp")
    (files / "boot").mkdir(exist_ok=True)
    (files / "boot/vmlinuz").write_bytes(uki.section(program, ".linux"))
    (files / "boot/initrd").write_bytes(uki.section(program, ".initrd"))
    (files / "isolinux/isolinux.cfg").write_text(ISOLINUX)
    (files / "redoubt.cer").write_bytes(signer.der)
    for name in TOOLS:
        (files / f"{name}.sig").write_bytes(signer.sign((files / name).read_bytes()))
    make_esp(esp, live, files / "redoubt.cer")
    run(
        *("xorriso", "-report_about", "SORRY", "-as", "mkisofs", "-o", out, "-volid", "REDOUBT"),
        *("-iso-level", "3", "-rational-rock", "-isohybrid-mbr", files / "isolinux/isohdpfx.bin"),
        *("-partition_offset", "16", "--mbr-force-bootable"),
        *("-append_partition", "2", "0xef", esp, "-appended_part_as_gpt"),
        *("-c", "isolinux/boot.cat", "-b", "isolinux/isolinux.bin", "-no-emul-boot"),
        *("-boot-load-size", "4", "-boot-info-table", "-eltorito-alt-boot"),
        *("-e", "--interval:appended_partition_2:all::", "-no-emul-boot"),
        *("-graft-points", files, f"/{BUNDLE}={bundle}"),
    )


def unpack(iso: Path, files: Path, live: Path) -> None:
    images = live.with_name("boot-images")
    images.mkdir()
    run(
        *("xorriso", "-osirrox", "on", "-indev", f"stdio:{iso}", "-extract", "/", files),
        *("-extract_boot_images", f"{images}/"),
    )
    run("chmod", "-R", "u+w", files)
    (files / "isolinux/boot.cat").unlink(missing_ok=True)
    run("mcopy", "-i", next(images.glob("*efi*")), LIVE_PATH, live)
