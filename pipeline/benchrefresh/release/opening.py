from benchrefresh.release.contents import open_release as open_release
from benchrefresh.release.folder import is_on_the_hub as is_on_the_hub
from benchrefresh.release.folder import release_folder as release_folder
