from core.plugin_base import load_json, segments, write_json


def greet(context):
    path = context.data_dir / "days.json"
    days = load_json(path, default=0) + 1
    write_json(path, days)
    return segments(f"早上好！今天是 {context.now():%m-%d}，第 {days} 次问候。")
