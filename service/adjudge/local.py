"""What a server and a client on one machine agree on without being told."""

import platformdirs

PORT = 8000
DATA_DIR = platformdirs.user_data_path("adjudge")
KEY_FILE = "admin.key"
