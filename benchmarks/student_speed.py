"""Photo to answer: a student's bundle against its teacher's.

python benchmarks/student_speed.py TEACHER_BUNDLE STUDENT_BUNDLE PHOTO
"""

import sys

from timing import Contender, print_table, race

teacher, student = (Contender("leafedge", bundle) for bundle in sys.argv[1:3])
race([teacher, student], sys.argv[3])
print_table({"Teacher": teacher, "Student": student})
