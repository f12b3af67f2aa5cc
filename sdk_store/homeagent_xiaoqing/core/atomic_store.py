"""Files that neither a crash nor another thread can leave half written."""

from homeagent_xiaoqing import files

AtomicJsonStore = files.AtomicJsonStore
atomic_write_bytes = files.atomic_write_bytes
atomic_write_text = files.atomic_write_text
keyed_path_lock = files.keyed_path_lock
